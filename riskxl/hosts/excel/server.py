"""The process that Excel starts: xlwings' COM server, under the class ID in `sys.argv`.

With no class ID it only imports its modules, so that the doctor can report an import error.
"""

import os
import sys
from importlib import import_module

from riskxl.hosts import raise_gc_threshold

if __name__ == "__main__":
    os.chdir(sys.prefix)  # Excel's working directory may hold untrusted files.
    raise_gc_threshold()  # Before the imports, which the first cell waits for.
    import_module("riskxl.udfs")  # This unregisters xlwings' exit hook: see safe_xlwings.
    com_server = import_module("xlwings.com_server")
    if sys.argv[1:]:
        com_server.serve(sys.argv[1])
