"""Finding mentions in a text, and assessing whether the patient has them."""
