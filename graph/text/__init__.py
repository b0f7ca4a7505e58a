"""Text: phrases, TF-IDF and the sentence encoder."""
