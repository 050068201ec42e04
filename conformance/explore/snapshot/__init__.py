"""The user's own objects as the world."""
