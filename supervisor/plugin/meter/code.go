package meter

const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opSelectTyped  = 0x1c
	opLocalGet     = 0x20
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableGet     = 0x25
	opTableSet     = 0x26
	opFirstAccess  = 0x28
	opLastAccess   = 0x3e
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opFirstNumeric = 0x45
	opI64LessS     = 0x53
	opI32ShiftU    = 0x76
	opI64Sub       = 0x7d
	opI64ExtendU   = 0xad
	opLastNumeric  = 0xc4
	opRefNull      = 0xd0
	opRefIsNull    = 0xd1
	opRefFunc      = 0xd2
	opPrefixed     = 0xfc
)

// What follows opPrefixed. Those below memoryInit are saturating conversions.
const (
	memoryInit = 8 + iota
	dataDrop
	memoryCopy
	memoryFill
	tableInit
	elemDrop
	tableCopy
	tableGrow
	tableSize
	tableFill
)

// wordShift makes one unit of fuel pay for 8 bytes of a bulk operation.
const wordShift = 3

// localsPerUnit is how many of a called function's locals one unit pays for.
const localsPerUnit = 16

// block is a run of instructions that is entered only at its top, and is paid for there.
type block struct {
	cost int64
	// checked blocks also look at the counter: those that can repeat, being a
	// function's or a loop's first, and those that can reach the host. Any
	// other only moves forward, to one of these or to the end.
	checked bool
}

func (w *rewriter) function() {
	code := w.take(w.u32())
	rest, section := w.in, w.out
	w.in, w.out = code, nil
	var locals uint64
	w.vector(0, func() { locals += uint64(w.copyU32()); w.valueType() })
	if w.locals += locals; locals > maxLocals || w.locals > maxAllLocals {
		w.fail("there are too many locals")
	}
	body := stream{out: w.out}
	w.out = nil
	// Setting the locals to zero is a bulk operation too.
	current := block{cost: int64(locals / localsPerUnit), checked: true}
	for depth := 1; depth > 0 && w.err == nil; {
		op := w.byte()
		w.put(op)
		current.checked = w.operands(op) || current.checked
		switch op {
		case opBlock, opLoop, opIf:
			depth++
		case opEnd:
			depth--
		}
		if op != opEnd && op != opElse && op != opBlock {
			current.cost++
		}
		switch op {
		case opLoop, opIf, opElse, opEnd, opBr, opBrIf, opBrTable, opReturn, opUnreachable:
			w.charge(&body, current)
			body.put(w.out...)
			w.out, current = w.out[:0], block{checked: op == opLoop}
		}
	}
	if len(w.in) > 0 {
		w.fail("a function goes on after its end")
	}
	w.out = section
	if w.putBytes(body.out); w.err == nil {
		w.in = rest
	}
}

// charge writes the payment for a block.
func (w *rewriter) charge(to *stream, b block) {
	if b.cost == 0 && !b.checked {
		return
	}
	to.indexed(opGlobalGet, w.globals)
	to.put(opI64Const)
	to.putSigned(b.cost)
	w.subtract(to, b.checked)
}

// subtract takes the counter and a cost from the stack.
func (w *rewriter) subtract(to *stream, checked bool) {
	to.put(opI64Sub)
	if to.indexed(opGlobalSet, w.globals); !checked {
		return
	}
	to.indexed(opGlobalGet, w.globals)
	to.put(opI64Const, 0, opI64LessS, opIf, typeNone)
	to.indexed(opGlobalGet, w.globals)
	to.indexed(opCall, w.imports)
	to.indexed(opGlobalSet, w.globals)
	to.put(opEnd)
}

func (s *stream) indexed(op byte, index uint32) {
	s.put(op)
	s.putU32(index)
}

// operands copies what follows an opcode, and reports whether it may call the host.
func (w *rewriter) operands(op byte) (reachesHost bool) {
	switch {
	case op >= opFirstNumeric && op <= opLastNumeric, op == opUnreachable, op == opNop, op == opElse, op == opEnd,
		op == opReturn, op == opDrop, op == opSelect, op == opRefIsNull:
	case op >= opLocalGet && op <= opLocalTee, op == opBr, op == opBrIf, op == opTableGet, op == opTableSet:
		w.copyU32()
	case op >= opFirstAccess && op <= opLastAccess:
		w.copyBelow(4, "alignment")
		w.copyU32()
	case op == opCall:
		return w.functionIndex()
	case op == opCallIndirect:
		w.typeIndex()
		w.copyU32()
		return true
	default:
		w.otherOperands(op)
	}
	return false
}

func (w *rewriter) otherOperands(op byte) {
	switch op {
	case opBlock, opLoop, opIf:
		w.blockType()
	case opBrTable:
		w.vector(0, func() { w.copyU32() })
		w.copyU32()
	case opSelectTyped:
		if w.vector(0, w.valueType) != 1 {
			w.fail("a select names no type, or several")
		}
	case opGlobalGet, opGlobalSet:
		w.globalIndex()
	case opMemorySize, opMemoryGrow:
		w.memoryIndex()
	case opI32Const:
		w.putSigned(w.signed(32))
	case opI64Const:
		w.putSigned(w.signed(64))
	case opF32Const:
		w.put(w.take(4)...)
	case opF64Const:
		w.put(w.take(8)...)
	case opRefNull:
		w.valueType()
	case opRefFunc:
		w.functionIndex()
	case opPrefixed:
		w.prefixed()
	default:
		w.fail("opcode %#02x is not one that belay can meter", op)
	}
}

func (w *rewriter) blockType() {
	t := w.signed(33)
	short := byte(t) & 0x7f
	if t >= int64(w.types) || t < -64 || t < 0 && short != typeNone && !isValueType(short) {
		w.fail("block type %d does not exist or is not supported", t)
	}
	w.putSigned(t)
}

func (w *rewriter) prefixed() {
	op := w.u32()
	w.out = w.out[:len(w.out)-1]
	switch op {
	case memoryInit, memoryCopy, memoryFill:
		w.chargeLength(wordShift)
	case tableInit, tableCopy, tableGrow, tableFill:
		w.chargeLength(0)
	}
	w.indexed(opPrefixed, op)
	switch {
	case op < memoryInit:
	case op == memoryInit, op == memoryCopy, op == tableInit, op == tableCopy:
		w.copyU32()
		w.copyU32()
	case op <= tableFill:
		w.copyU32()
	default:
		w.fail("opcode 0xfc %d is not one that belay can meter", op)
	}
}

// chargeLength pays for a bulk operation by its length, which is on top of the stack.
func (w *rewriter) chargeLength(shift byte) {
	length := w.globals + 1
	w.indexed(opGlobalSet, length)
	w.indexed(opGlobalGet, w.globals)
	w.indexed(opGlobalGet, length)
	w.put(opI32Const, shift, opI32ShiftU, opI64ExtendU)
	w.subtract(&w.stream, true)
	w.indexed(opGlobalGet, length)
}
