"""A loaded model behind HTTP. It needs the extra `serve`."""
