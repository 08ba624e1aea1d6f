"""The two scorers behind one small interface; model export and verification."""
