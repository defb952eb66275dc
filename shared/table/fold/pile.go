package fold

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
	"time"
	"unsafe"

	"pintail/shared/cdc"
	"pintail/shared/cdc/token"
	"pintail/shared/cdc/value"
	"pintail/shared/table/schema"
)

// Pile folds the rows of successive batches, none of which needed the stored ones, to one a key. Each keeps what its key's
// first change Meets. It packs them into bytes, which take a tenth of the memory, and which the collector does not scan.
type Pile struct {
	columns, key []schema.Column
	seed         maphash.Seed
	index        placeIndex
	places       []place
	slabs        [][]byte
	// allotted is how many of the slabs' bytes are in use.
	allotted int
	// row is the latest whose head was unpacked, and packed the latest that was packed.
	row    Row
	packed []byte
}

// place is where a row's bytes are. The next row of its key goes there too, if it fits the room.
type place struct {
	slab, start, room int32
	deleted           bool
}

const slabBytes = 1 << 20

// NewPile returns an empty pile for rows with these columns.
func NewPile(s schema.State) *Pile {
	return &Pile{columns: s.Columns, key: s.KeyColumns(), seed: maphash.MakeSeed()}
}

// Len returns how many keys it has.
func (p *Pile) Len() int { return len(p.places) }

// Bytes returns about how much memory it takes.
func (p *Pile) Bytes() int {
	const indexed = 48
	return p.allotted + len(p.places)*indexed
}

// Layer is a batch's folded rows, their keys' hashes, and the place of the row that each replaces, or -1.
// It is valid until its pile changes.
type Layer struct {
	rows     []Row
	hashes   []uint64
	replaced []int32
}

// Fit returns the layer of some rows, if each passes the guard that it would meet had the pile been written.
func (p *Pile) Fit(rows []Row) (layer Layer, fits bool) {
	layer = Layer{rows, make([]uint64, len(rows)), make([]int32, len(rows))}
	for i := range rows {
		layer.hashes[i] = maphash.String(p.seed, cdc.KeyText(rows[i].Key))
	}
	p.index.findAll(layer.hashes, layer.replaced)
	for i, at := range layer.replaced {
		if at >= 0 {
			if p.unpackHead(p.places[at], &p.row); !rows[i].replaces(&p.row) {
				return Layer{}, false
			}
		}
	}
	return layer, true
}

// replaces also tells apart two keys that have one hash.
func (r *Row) replaces(held *Row) bool {
	sameKey := slices.EqualFunc(r.Key, held.Key, func(a, b value.Value) bool { return a.Text == b.Text && a.Presence == b.Presence })
	ordered := r.Token.Log() != token.Offsets || r.Token.Partition() == held.Token.Partition()
	return sameKey && ordered && r.Token > held.Token && (r.Meets == MeetsAny || r.Meets == MeetsOne != held.Deleted)
}

// Add lays rows on the pile, and returns what that does to the counts of the rows before them.
func (p *Pile) Add(layer Layer) (recount cdc.Counts) {
	for i, at := range layer.replaced {
		row := &layer.rows[i]
		if at < 0 {
			p.index.add(layer.hashes[i], int32(len(p.places)))
			p.places = append(p.places, p.put(row, row.Meets, place{}))
			continue
		}
		p.unpackHead(p.places[at], &p.row)
		if recount.Superseded++; p.row.Deleted {
			recount.Deleted--
		} else {
			recount.Upserted--
		}
		p.places[at] = p.put(row, p.row.Meets, p.places[at])
	}
	return recount
}

// put packs a row, into the old place if it can.
func (p *Pile) put(row *Row, meets Meeting, old place) place {
	text := func(to []byte, text string) []byte {
		return append(binary.AppendUvarint(to, uint64(len(text))), text...)
	}
	b := text(append(p.packed[:0], byte(meets)), string(row.Token))
	for _, part := range row.Key {
		b = text(append(b, byte(part.Presence)), part.Text)
	}
	b = binary.AppendUvarint(binary.AppendVarint(b, row.Time.UnixMicro()), uint64(len(row.Cells)))
	for i := range row.Cells {
		b = text(binary.AppendUvarint(b, uint64(row.Cells[i].Column)), row.Cells[i].Text)
	}
	p.packed = b
	if len(b) > int(old.room) {
		old = p.allot(len(b) + len(b)/8)
	}
	copy(p.slabs[old.slab][old.start:], b)
	old.deleted = row.Deleted
	return old
}

func (p *Pile) allot(room int) place {
	last := len(p.slabs) - 1
	if last < 0 || len(p.slabs[last])+room > cap(p.slabs[last]) {
		p.slabs, last = append(p.slabs, make([]byte, 0, max(room, min(p.allotted, slabBytes)))), last+1
	}
	start := len(p.slabs[last])
	p.slabs[last], p.allotted = p.slabs[last][:start+room], p.allotted+room
	return place{slab: int32(last), start: int32(start), room: int32(room)}
}

// Seal ends the adding of rows. It puts the deleted ones last, so that the others fill whole row groups, which DuckDB
// then need not copy together.
func (p *Pile) Seal() {
	var deleted []place
	p.places = slices.DeleteFunc(p.places, func(at place) bool {
		if at.deleted {
			deleted = append(deleted, at)
		}
		return at.deleted
	})
	p.places, p.index = append(p.places, deleted...), placeIndex{}
}

// At unpacks the ith key's row into room, and returns that.
func (p *Pile) At(i int, room *Row) *Row {
	rest := p.unpackHead(p.places[i], room)
	micros, size := binary.Varint(rest.bytes[rest.read:])
	rest.read += size
	room.Time = time.UnixMicro(micros)
	count := rest.number()
	room.Cells = slices.Grow(room.Cells[:0], count)[:count]
	for n := range room.Cells {
		cell := &room.Cells[n]
		cell.Column = rest.number()
		cell.Value = p.columns[cell.Column].Type.Of(rest.text())
	}
	return room
}

// unpackHead sets all of a row but its time and its cells, and returns their bytes.
func (p *Pile) unpackHead(at place, row *Row) packed {
	rest := packed{bytes: p.slabs[at.slab][at.start:]}
	row.Meets, row.Deleted = Meeting(rest.number()), at.deleted
	row.Token, row.Key = token.Token(rest.text()), row.Key[:0]
	for n := range p.key {
		presence := value.Presence(rest.number())
		row.Key = append(row.Key, value.Value{Text: rest.text(), Type: p.key[n].Type, Presence: presence})
	}
	return rest
}

// packed is the bytes of a row, and how many have been read.
type packed struct {
	bytes []byte
	read  int
}

func (b *packed) number() int {
	n, size := binary.Uvarint(b.bytes[b.read:])
	b.read += size
	return int(n)
}

// text shares the pile's bytes.
func (b *packed) text() string {
	size := b.number()
	b.read += size
	return unsafe.String(unsafe.SliceData(b.bytes[b.read-size:]), size)
}
