"""dlt's load of a whole topic of Debezium's JSON, in one merge. Arguments: the broker, the topic and the database."""
import sys

import confluent_kafka
import dlt
import orjson
import pyarrow

broker, topic, database = sys.argv[1:]


def tables():
    """Arrow in and Parquet out is dlt's fast path: it skips row-by-row normalizing."""
    consumer = confluent_kafka.Consumer({"bootstrap.servers": broker, "group.id": "dlt", "enable.auto.commit": False})
    partition = confluent_kafka.TopicPartition(topic, 0, 0)
    left = consumer.get_watermark_offsets(partition)[1]
    consumer.assign([partition])
    while left:
        records, rows = consumer.consume(min(left, 50_000), 5), []
        left -= len(records)
        for record in records:
            change = orjson.loads(record.value())
            rows.append({**(change["after"] or change["before"]), "at": record.offset(), "deleted": change["op"] == "d"})
        yield pyarrow.Table.from_pylist(rows)


pipeline = dlt.pipeline("backlog", destination=dlt.destinations.duckdb(database), dataset_name="shop_public")
pipeline.run(tables(), table_name="orders", write_disposition="merge", primary_key="id", loader_file_format="parquet",
             columns={"at": {"dedup_sort": "desc"}, "deleted": {"hard_delete": True}})
