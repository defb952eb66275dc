package mongo

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"pintail/shared/cdc"
	"pintail/shared/document"
)

// Walked is one document of a walk.
type Walked struct {
	// Batch has it as a change or as a dead letter. It is only for comparing, and is reused for the next.
	Batch cdc.Batch
	// Bookmark is where another walk goes on after it. It holds the _id.
	Bookmark string
	Bytes    int
}

// Walk visits a collection's documents after a bookmark, or all of them, from the highest _id down, in short queries.
func (d *Drainer) Walk(ctx context.Context, collection, bookmark string, visit func(Walked) error) error {
	s := d.server.source(collection)
	m, err := newMapping(d.options.Config, collection)
	if err != nil {
		return err
	}
	for b := m.newBatch(); ; {
		docs, final, err := s.pageBy(ctx, descending, bson.Raw(bookmark), d.options.BatchSize)
		if err != nil {
			return err
		}
		for _, doc := range docs {
			b.Changes, b.DeadLetters = b.Changes[:0], nil
			b.add(cdc.Read, moment{}, doc)
			bookmark = string(document.OnlyID(doc.Lookup(document.ID)))
			if err := visit(Walked{Batch: b.Batch, Bookmark: bookmark, Bytes: len(doc)}); err != nil {
				return err
			}
		}
		if final || len(docs) == 0 {
			return nil
		}
	}
}

// idsAtOnce is how many _ids one query asks for.
const idsAtOnce = 2000

// Present visits those of the identities that a document has. It reads only _ids.
func (d *Drainer) Present(ctx context.Context, collection string, identities []string, visit func(identity string)) error {
	s := d.server.source(collection)
	m, err := newMapping(d.options.Config, collection)
	if err != nil {
		return err
	}
	ids, err := findIDs(ctx, s, m, setOf(identities))
	if err != nil {
		return err
	}
	onlyID := options.Find().SetProjection(bson.D{{Key: document.ID, Value: 1}})
	for some := range slices.Chunk(ids, idsAtOnce) {
		err := s.each(ctx, bson.D{{Key: document.ID, Value: bson.D{{Key: "$in", Value: some}}}}, onlyID, func(doc bson.Raw) error {
			visit(m.identity(doc.Lookup(document.ID)))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Gone reports whether a collection was surely dropped or renamed: the user may list its database, which has others.
// If the collection cannot be found for any other reason, that is the error.
func (d *Drainer) Gone(ctx context.Context, collection string) (bool, error) {
	s := d.server.source(collection)
	seen, err := s.describe(ctx)
	if err != nil || seen.uuid != "" {
		return false, err
	}
	others, full, err := s.server.list(ctx, s.collection.Database().Name(), bson.D{})
	switch {
	case err != nil:
		return false, explain(collection, err)
	case full && len(others) > 0:
		return true, nil
	}
	return false, s.missing(seen)
}
