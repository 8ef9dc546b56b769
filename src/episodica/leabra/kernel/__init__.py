"""The one compiled path: flat float32 arrays and a small instruction set that acts on them."""
