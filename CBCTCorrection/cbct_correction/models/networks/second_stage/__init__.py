"""Networks that run after a correction. `pretrain` makes them; they do not correct a scan on their own."""
