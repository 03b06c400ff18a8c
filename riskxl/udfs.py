"""Every worksheet function as an xlwings UDF, under its upper-case name, on any platform.

>>> from riskxl.udfs import BAYES_FLIP
>>> round(BAYES_FLIP(0.02, 0.9, 0.05), 6)
0.268657
"""

from riskxl.functions import CATALOGUE
from riskxl.hosts.excel.bridge import as_udf

__all__ = list(CATALOGUE)
globals().update({name: as_udf(function, __name__) for name, function in CATALOGUE.items()})
