"""`PYTHONPATH=tests python -m ask_questions one two` prints each set's misses and its score."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from ask_questions.scorer import LANGUAGES, misses, questions
from ask_questions.stored import asking

with tempfile.TemporaryDirectory() as folder:
    ask = asking(Path(folder))
    for name in sys.argv[1:]:
        missed = misses(name, ask)
        for question, found in missed.items():
            print(f"{question.text}\n    {question.label}: {found}")
        asked = questions(name)
        right = Counter(question.language for question in asked if question not in missed)
        by_language = ", ".join(f"{language} {right[language]}" for language in LANGUAGES)
        print(f"Set {name}: {right.total()} of {len(asked)} ({by_language})")
