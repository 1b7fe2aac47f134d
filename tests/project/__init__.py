"""What ships beside the package: the docs, the samples and the benchmark."""
