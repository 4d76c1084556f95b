"""`PYTHONPATH=tests python -m ask_questions one two three` prints each set's misses and its score."""

import sys
import tempfile
from pathlib import Path

from ask_questions.scorer import misses, questions
from ask_questions.stored import asking

with tempfile.TemporaryDirectory() as folder:
    ask = asking(Path(folder))
    for name in sys.argv[1:]:
        wrong, declined = misses(name, ask)
        for question, found in (wrong | declined).items():
            verdict = "wrong" if question in wrong else "declined"
            print(f"{verdict}: {question.text}\n    {question.label}: {found}")
        print(f"Set {name}: of {len(questions(name))}, {len(wrong)} wrong and {len(declined)} declined")
