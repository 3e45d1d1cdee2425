"""From patients' CBCTs and planning CTs to registered pairs. Never imports torch."""
