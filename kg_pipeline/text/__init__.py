"""Text in, values out: lines, markers, speakers, dates, amounts and stance."""
