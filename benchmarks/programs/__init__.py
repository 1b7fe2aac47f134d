"""Programs for the derivatives other than a plain gradient."""
