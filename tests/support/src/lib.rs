//! What the test suites share: outside tools and trials that need them.
