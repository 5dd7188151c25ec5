"""The shapes that every stage agrees on, and readers of written values. No I/O."""
