"""Text hygiene: secrets out of what is stored, hidden text out of prompts."""
