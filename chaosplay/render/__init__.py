"""Pictures, sentences, reports and code. Nothing reads their output back."""
