"""Limits on a data file. Each is tested before the memory that it guards is spent."""

FILE_BYTES = 1_000_000_000  # the text is held in memory; a workbook or a compressed file counts at its unpacked size
LINES = 20_000_000  # each is a Python string, however short
LINE_CHARACTERS = 20_000_000  # a line is split whole, before its cells can be counted
COLUMNS = 200_000  # several times the width of a gene expression table
WORKBOOK_CELLS = 20_000_000  # a sheet is held in memory, with its gaps filled in
FEATURE_INDEX = 10_000_000  # w is dense, however sparse the samples are
SAMPLED_ROWS = 200  # the first rows, by which the format, the delimiter and the header are judged
