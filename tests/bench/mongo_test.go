package main

import (
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"

	"pintail/tests/kit"
	"pintail/tests/kit/warehousetest"
)

// BenchmarkMongoSnapshot copies 1 KB documents with the CLI, beside dlt and a bare cursor that decodes them into maps.
func BenchmarkMongoSnapshot(b *testing.B) {
	server, cli := kit.Mongo(b, kit.MongoOptions{}), kit.Build(b, "scripts/pintail")
	for size, count := range map[string]int{"small": 100_000, "large": 1_000_000} {
		docs := server.Client.Database("app").Collection(size)
		fillWithOrders(b, docs, count)
		var ours, theirs, bare best
		file, other := warehousetest.File(b), filepath.Join(b.TempDir(), "dlt.duckdb")
		began := time.Now()
		decodeAll(b, docs)
		bare.note(began)
		ours.run(b, kit.Command(b, cli, "drain", "mongo", "--db", file, "--uri", server.URI, "--collection", "app."+size), 0)
		theirs.run(b, dltCommand(b, "dlt_mongo.py", server.URI, size, other), 0)
		const compared = "_id, n::BIGINT, customer, email, status, paid, total, epoch_ms(placed), note"
		must(b, sameIn(b.Context(), "app."+size, compared, file, other))
		b.ReportMetric(float64(count)/ours.seconds, size+"-rate")
		b.ReportMetric(ours.peakMB, size+"-peak-MB")
		b.ReportMetric(float64(count)/theirs.seconds, size+"-dlt-rate")
		b.ReportMetric(float64(count)/bare.seconds, size+"-cursor-rate")
	}
}

func decodeAll(b *testing.B, docs *driver.Collection) {
	cursor, err := docs.Find(b.Context(), bson.D{})
	for err == nil && cursor.Next(b.Context()) {
		var doc bson.M
		err = cursor.Decode(&doc)
	}
	if err != nil || cursor.Err() != nil {
		b.Fatal(err, cursor.Err())
	}
}

// fillWithOrders inserts documents of about 1 KB, with twelve fields and text that does not compress well.
func fillWithOrders(b *testing.B, docs *driver.Collection, count int) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(n int) string {
		letters := make([]byte, n)
		for i := range letters {
			letters[i] = 'a' + byte(random.IntN(26))
		}
		return string(letters)
	}
	var batch []bson.D
	for n := range count {
		var items bson.A
		for range 4 {
			items = append(items, bson.D{{Key: "sku", Value: text(12)}, {Key: "quantity", Value: random.IntN(9)},
				{Key: "price", Value: float64(random.IntN(1e4)) / 100}})
		}
		batch = append(batch, bson.D{
			{Key: "_id", Value: bson.NewObjectID()}, {Key: "n", Value: n}, {Key: "customer", Value: bson.NewObjectID()},
			{Key: "email", Value: text(24)}, {Key: "status", Value: text(1)}, {Key: "paid", Value: n%2 == 0},
			{Key: "total", Value: float64(random.IntN(1e6)) / 100}, {Key: "placed", Value: time.UnixMilli(random.Int64N(2e12))},
			{
				Key: "address", Value: bson.D{{Key: "street", Value: text(30)}, {Key: "city", Value: text(12)}, {Key: "zip", Value: text(5)}},
			},
			{Key: "tags", Value: bson.A{text(8), text(8), text(8)}}, {Key: "items", Value: items}, {Key: "note", Value: text(460)},
		})
		if len(batch) == 5000 || n == count-1 {
			if _, err := docs.InsertMany(b.Context(), batch); err != nil {
				b.Fatal(err)
			}
			batch = nil
		}
	}
}
