"""Pictures of a run as lines of styled text, the same in the app, in a pipe and in an SVG."""
