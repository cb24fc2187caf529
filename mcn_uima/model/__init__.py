"""An encoder with a vocabulary's vectors. Nothing here knows of XML."""
