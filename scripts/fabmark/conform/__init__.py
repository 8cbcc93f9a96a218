"""fabmark conform: runs the sets of conformance tests on a provider."""
