"""Ridge encoding models, decoding and AUC. Arrays in, tables out; nothing here knows where the activity came from."""
