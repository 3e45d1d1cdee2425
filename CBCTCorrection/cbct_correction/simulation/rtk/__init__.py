"""Pairs from CTs alone, by cone-beam projection and reconstruction with RTK."""
