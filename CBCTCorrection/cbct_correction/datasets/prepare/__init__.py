"""From patients' CBCTs and planning CTs to registered pairs."""
