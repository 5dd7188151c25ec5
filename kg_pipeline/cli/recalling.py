"""Recalling what agents' instruction files say."""
