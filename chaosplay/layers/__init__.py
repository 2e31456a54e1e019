"""Our own layers. Each wraps a caller and is a caller, for real clients and modelled ones alike."""
