"""Show-Attend-Tell on frozen image features, with or without supervised attention."""
