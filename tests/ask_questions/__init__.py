"""Model-written, model-labelled questions for Ask, the catalog that they are about, and their scorer."""
