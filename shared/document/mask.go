package document

import (
	"encoding/binary"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"pintail/shared/cdc"
)

// Mask returns doc without its excluded fields and with digests for its hashed ones, which makes it safe to store.
// A mask is a field's name, or a dotted path that passes through arrays as MongoDB's do.
func (d Decoder) Mask(doc bson.Raw) (bson.Raw, error) {
	if len(d.masks) == 0 {
		return doc, nil
	}
	return d.appendMasked(make([]byte, 0, len(doc)), element{kind: bson.TypeEmbeddedDocument, data: string(doc)}, "", 0)
}

// appendMasked writes a document or an array whose fields' paths start with prefix.
func (d Decoder) appendMasked(out []byte, parent element, prefix string, depth int) ([]byte, error) {
	start := len(out)
	out = append(out, 0, 0, 0, 0)
	err := each(parent.data, depth, func(e element) (err error) {
		inner := prefix
		if parent.kind != bson.TypeArray {
			path := prefix + e.name
			if d.table.Excludes(path) {
				return nil
			}
			if inner = path + "."; d.table.Hashes(path) {
				e = d.digest(e)
			}
		}
		out = append(append(append(out, byte(e.kind)), e.name...), 0)
		if (e.kind == bson.TypeEmbeddedDocument || e.kind == bson.TypeArray) && hasPrefixFold(d.masks, inner) {
			out, err = d.appendMasked(out, e, inner, depth+1)
		} else {
			out = append(out, e.data...)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	out = append(out, 0)
	binary.LittleEndian.PutUint32(out[start:], uint32(len(out)-start))
	return out, nil
}

func (d Decoder) digest(e element) element {
	v, err := columnValue(e)
	if err != nil {
		// Text that no column can hold still has bytes to hash.
		v = cdc.Blob.Of(e.data)
	}
	if v.Presence != cdc.Present {
		return e
	}
	digest := d.table.Digest(v).Text + "\x00"
	e.kind, e.data = bson.TypeString, littleEndian32(len(digest))+digest
	return e
}

func hasPrefixFold(paths []string, prefix string) bool {
	prefix = strings.ToLower(prefix)
	return slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(strings.ToLower(path), prefix) })
}

// MeetMasks notes in a batch which of its source's own masks a document has a field for.
func (d Decoder) MeetMasks(doc bson.Raw, batch *cdc.Batch) {
	for _, mask := range batch.Options.NamedMasks {
		if !slices.Contains(batch.MasksMet, mask) && hasPath(element{kind: bson.TypeEmbeddedDocument, data: string(doc)}, mask, 0) {
			batch.MeetMask(mask)
		}
	}
}

// hasPath reports whether a mask would apply to anything in a document or an array.
func hasPath(parent element, path string, depth int) (found bool) {
	// A malformed document is a dead letter, and what was found before the damage still stands.
	_ = each(parent.data, depth, func(e element) error {
		nested := e.kind == bson.TypeEmbeddedDocument || e.kind == bson.TypeArray
		switch n := len(e.name); {
		case found:
		case parent.kind == bson.TypeArray:
			found = nested && hasPath(e, path, depth+1)
		case len(path) >= n && strings.EqualFold(path[:n], e.name):
			found = len(path) == n || path[n] == '.' && nested && hasPath(e, path[n+1:], depth+1)
		}
		return nil
	})
	return found
}
