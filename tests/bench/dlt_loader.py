"""dlt's merge into DuckDB, as a loader process of the benchmark. Arguments: a Parquet file of first rows, and the database."""
import base64
import os
import struct
import sys
import time

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
os.environ["RUNTIME__LOG_LEVEL"] = "ERROR"
os.environ["DLT_DATA_DIR"] = os.path.join(os.path.dirname(sys.argv[2]), "dlt")

import dlt
import orjson
import pyarrow
import pyarrow.parquet

pipeline = dlt.pipeline("bench", destination=dlt.destinations.duckdb(sys.argv[2]), dataset_name="shop_public")


def merge(rows):
    """Arrow in and Parquet out is dlt's fast path: it skips row-by-row normalizing."""
    pipeline.run(rows, table_name="orders", write_disposition="merge", primary_key="id", loader_file_format="parquet",
                 columns={"lsn": {"dedup_sort": "desc"}, "deleted": {"hard_delete": True}})


def rows_of(event):
    for records in orjson.loads(event)["records"].values():
        for record in records:
            change = orjson.loads(base64.b64decode(record["value"]))
            yield {**(change["after"] or change["before"]), "lsn": change["source"]["lsn"], "deleted": change["op"] == "d"}


merge(pyarrow.parquet.read_table(sys.argv[1]))
print("ready", flush=True)
size = 1
while size:
    (size,) = struct.unpack(">I", sys.stdin.buffer.read(4))
    event = sys.stdin.buffer.read(size)
    began = time.perf_counter()
    if size:
        merge(pyarrow.Table.from_pylist(list(rows_of(event))))
    print(time.perf_counter() - began, flush=True)
