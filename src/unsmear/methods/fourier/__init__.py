"""The engine that the wavelet, kernel and ridge estimators share."""
