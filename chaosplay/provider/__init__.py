"""The provider's decisions, without I/O. The server and the model both play what it decides."""
