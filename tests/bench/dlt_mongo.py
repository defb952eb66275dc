"""dlt's copy of a collection in app, in chunks of Arrow. Arguments: the URI, the collection and the database."""
import itertools
import sys

import bson
import dlt
import pyarrow
import pymongo
from bson.codec_options import CodecOptions, TypeDecoder, TypeRegistry

uri, name, database = sys.argv[1:]
CHUNK = 10_000


class AsText(TypeDecoder):
    bson_type = bson.ObjectId

    def transform_bson(self, value):
        return str(value)


def tables():
    options = CodecOptions(type_registry=TypeRegistry([AsText()]))
    cursor = pymongo.MongoClient(uri).app.get_collection(name, options).find(batch_size=CHUNK)
    while chunk := list(itertools.islice(cursor, CHUNK)):
        yield pyarrow.Table.from_pylist(chunk)


pipeline = dlt.pipeline("mongo", destination=dlt.destinations.duckdb(database), dataset_name="app")
pipeline.run(tables(), table_name=name, write_disposition="replace", loader_file_format="parquet")
