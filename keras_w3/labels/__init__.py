"""Operations on label arrays: sizes, overlaps, outlines and measurements."""
