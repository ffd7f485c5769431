"""Generation of labelled comments with a language model."""
