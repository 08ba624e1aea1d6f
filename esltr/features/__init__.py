"""The starter feature set, lint and feature logging."""
