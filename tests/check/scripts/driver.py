"""Check the case on each line of the input with `check_loader`, and print the reports.

Its argument names the module that holds the cases. Importing that once saves seconds for each case.
"""

import gc
import importlib
import json
import os
import sys

from loaderbench.check import CheckError, check_loader

if __name__ == "__main__":
    gc.disable()
    cases = importlib.import_module(sys.argv[1])
    gc.freeze()  # or each fork's first collection would copy every page
    gc.enable()
    for name, faulty, os.environ["START_METHOD"], options in map(json.loads, sys.stdin):
        try:
            report = json.loads(check_loader(cases.factory_of(name, faulty), **options).as_json())
        except CheckError as error:
            report = {"error": str(error)}
        print(json.dumps(report), flush=True)
