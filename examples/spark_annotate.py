"""Annotate a folder of XMI on Spark, and write the documents, mentions and errors as Parquet.

Usage: spark-submit examples/spark_annotate.py INPUT OUTPUT MODEL

The mentions hold text from the notes, as `mcn-uima omop` needs it.
"""

import sys

from pyspark import StorageLevel
from pyspark.sql import SparkSession
from pyspark.sql.functions import inline

from mcn_uima.spark import annotate

source, output, model = sys.argv[1:]
spark = (
    SparkSession.builder.appName("mcn-uima")
    # By default a batch has 10,000 rows, which is gigabytes of XMI.
    .config("spark.sql.execution.arrow.maxRecordsPerBatch", 64)
    .getOrCreate()
)
documents = spark.read.load(
    source, "binaryFile", recursiveFileLookup=True, pathGlobFilter="*.{xmi,xmi.gz}"
)
# Kept, or each of the three writes would link the documents again.
results = annotate(documents, model, with_text=True).persist(StorageLevel.DISK_ONLY)

results.where("error IS NULL").select("path", "xmi").write.parquet(f"{output}/documents")
results.select(inline("mentions")).write.parquet(f"{output}/mentions")
failed = results.where("error IS NOT NULL").select("path", "error")
failed.write.parquet(f"{output}/errors")
sys.exit(3 if failed.count() else 0)
