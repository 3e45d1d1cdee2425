"""Cross-validation of several methods over the patients of a folder of pairs."""
