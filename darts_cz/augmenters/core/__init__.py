"""What every augmenter is made of: settings, random draws, windows, sums and the text form."""
