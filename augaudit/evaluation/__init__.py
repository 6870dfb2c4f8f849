"""Measures of an encoder, as functions of its features."""
