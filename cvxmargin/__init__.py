"""Soft-margin SVMs and softmax regression, with every answer checked against its KKT conditions."""
