package meter

const (
	typeI32       = 0x7f
	typeI64       = 0x7e
	typeF64       = 0x7c
	typeFuncRef   = 0x70
	typeExternRef = 0x6f
	typeFunc      = 0x60
	typeNone      = 0x40

	externFunction = 0
	externGlobal   = 3
)

type section struct {
	id   byte
	name string
	// needed marks one that the meter adds to.
	needed  bool
	rewrite func()
}

// sections are in the order that the format demands.
func (w *rewriter) sections() []section {
	each := func(item func()) func() { return func() { w.vector(0, item) } }
	return []section{
		{sectionType, "type", true, w.typeSection},
		{sectionImport, "import", true, w.importSection},
		{sectionFunction, "function", false, each(w.typeIndex)},
		{sectionTable, "table", false, w.tableSection},
		{sectionMemory, "memory", false, each(w.memory)},
		{sectionGlobal, "global", true, w.globalSection},
		{sectionExport, "export", true, w.exportSection},
		{sectionStart, "start", false, func() { w.functionIndex() }},
		{sectionElement, "element", false, each(w.element)},
		{sectionDataCount, "data count", false, func() { w.copyU32() }},
		{sectionCode, "code", false, each(w.function)},
		{sectionData, "data", false, each(w.data)},
	}
}

func (w *rewriter) typeIndex()   { w.copyBelow(w.types, "type") }
func (w *rewriter) globalIndex() { w.copyBelow(w.globals, "global") }

// functionIndex steps over the refill function, which so has no name that the guest could use.
func (w *rewriter) functionIndex() (imported bool) {
	n := w.u32()
	if n >= MaxSize {
		w.fail("function %d does not exist", n)
	}
	if imported = n < w.imports; !imported {
		n++
	}
	w.putU32(n)
	return imported
}

func isValueType(t byte) bool {
	return t >= typeF64 && t <= typeI32 || t == typeFuncRef || t == typeExternRef
}

func (w *rewriter) valueType() {
	t := w.byte()
	if w.put(t); !isValueType(t) {
		w.fail("value type %#02x is not supported", t)
	}
}

func (w *rewriter) typeSection() {
	w.types = w.vector(1, func() {
		if form := w.byte(); form != typeFunc {
			w.fail("type %#02x is not supported", form)
		}
		w.put(typeFunc)
		if params, results := w.vector(0, w.valueType), w.vector(0, w.valueType); max(params, results) > maxValues {
			w.fail("a function has more than %d parameters or results", maxValues)
		}
	})
	w.put(typeFunc, 1, typeI64, 1, typeI64)
}

func (w *rewriter) importSection() {
	w.imports = w.vector(1, func() {
		from, name := w.copyBytes(), w.copyBytes()
		if w.byte() != externFunction || string(from) == HostModule {
			w.fail("%.60q from %.60q cannot be imported", name, from)
		}
		w.put(externFunction)
		w.typeIndex()
	})
	w.putBytes([]byte(HostModule))
	w.putBytes([]byte(Refill))
	w.put(externFunction)
	w.putU32(w.types)
}

// limits gives a table or a memory a maximum of at most the one given, and returns its minimum.
func (w *rewriter) limits(most uint32) uint32 {
	flag, least := w.byte(), w.u32()
	if flag == 1 {
		most = min(most, w.u32())
	}
	if flag > 1 || least > most {
		w.fail("it is shared, has 64-bit addresses, or starts larger than %d", most)
	}
	w.put(1)
	w.putU32(least)
	w.putU32(most)
	return least
}

func (w *rewriter) tableSection() {
	if w.vector(0, func() { w.valueType(); w.limits(maxTableSize) }) > maxTables {
		w.fail("there are more than %d tables", maxTables)
	}
}

func (w *rewriter) memory() { w.pages = w.limits(1 << 16) }

func (w *rewriter) globalSection() {
	w.globals = w.vector(2, func() {
		w.valueType()
		w.copyBelow(2, "mutability")
		w.constant()
	})
	w.put(typeI64, 1, opI64Const, 0, opEnd, typeI32, 1, opI32Const, 0, opEnd)
}

func (w *rewriter) exportSection() {
	w.vector(1, func() {
		if string(w.copyBytes()) == Counter {
			w.fail("the name %s is belay's", Counter)
		}
		switch w.copyBelow(externGlobal+1, "kind of export") {
		case externFunction:
			w.functionIndex()
		case externGlobal:
			w.globalIndex()
		default:
			w.copyU32()
		}
	})
	w.putBytes([]byte(Counter))
	w.put(externGlobal)
	w.putU32(w.globals)
}

// constant copies an initial value or an offset: one instruction, and an end.
func (w *rewriter) constant() {
	op := w.byte()
	if (op < opI32Const || op > opF64Const) && op != opRefNull && op != opRefFunc {
		w.fail("opcode %#02x is not a constant", op)
	}
	w.put(op)
	if w.operands(op); w.byte() != opEnd {
		w.fail("a constant has more than one instruction")
	}
	w.put(opEnd)
}

func (w *rewriter) element() {
	const passive, explicit, expressions = 1, 2, 4
	flags := w.copyBelow(8, "kind of segment")
	if flags&(passive|explicit) == explicit {
		w.copyBelow(maxTables, "table")
	}
	if flags&passive == 0 {
		w.constant()
	}
	kind, item := func() { w.copyBelow(1, "kind of element") }, func() { w.functionIndex() }
	if flags&expressions != 0 {
		kind, item = w.valueType, w.constant
	}
	if flags&(passive|explicit) != 0 {
		kind()
	}
	w.vector(0, item)
}

func (w *rewriter) data() {
	const passive, explicit = 1, 2
	flags := w.copyBelow(3, "kind of segment")
	if flags == explicit {
		w.memoryIndex()
	}
	if flags != passive {
		w.constant()
	}
	w.copyBytes()
}

func (w *rewriter) memoryIndex() { w.copyBelow(1, "memory") }
