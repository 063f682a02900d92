package syntax

import "sync"

var languages = sync.OnceValue(func() []language {
	var (
		slashes   = span{"//", "", Comment, 0}
		stars     = span{"/*", "*/", Comment, multiline}
		hash      = span{"#", "", Comment, afterSpace}
		dashes    = span{"--", "", Comment, 0}
		markup    = span{"<!--", "-->", Comment, multiline}
		double    = span{`"`, `"`, String, 0}
		long      = span{`"`, `"`, String, multiline}
		single    = span{"'", "'", String, 0}
		loose     = span{"'", "'", String, raw | afterSpace}
		character = span{"'", "'", String, oneCharacter}
		triple    = span{`"""`, `"""`, String, multiline}
		triple1   = span{"'''", "'''", String, multiline}
	)
	const flow = "if else for while do switch case default break continue return "
	const objects = flow + "class interface enum extends implements new this super try catch finally throw " +
		"public private protected static abstract import void "
	return []language{{
		names: ".go go.mod", spans: []span{slashes, stars, double, single, {"`", "`", String, multiline | raw}},
		keywords: "if else for switch case default break continue return package import func type struct interface map chan " +
			"const var go defer select range goto fallthrough",
		constants: "true false nil iota any error string bool byte rune int int8 int16 int32 int64 " +
			"uint uint8 uint16 uint32 uint64 uintptr float32 float64",
	}, {
		names: ".js .jsx .mjs .cjs .ts .tsx .mts .cts node deno bun",
		spans: []span{slashes, stars, double, single, {"`", "`", String, multiline}},
		keywords: objects + "function const let var export from as async await yield typeof instanceof in of delete " +
			"type namespace declare readonly keyof satisfies",
		constants: "true false null undefined NaN string number boolean unknown never any",
	}, {
		names: ".py .pyi .bzl python", spans: []span{{"#", "", Comment, 0}, triple, triple1, double, single},
		keywords: "if elif else for while break continue return def class import from as with try except finally raise " +
			"pass lambda yield async await and or not in is del global nonlocal assert",
		constants: "True False None self",
	}, {
		names: ".rs", spans: []span{slashes, stars, {`r#"`, `"#`, String, multiline | raw}, long, character},
		keywords: "if else for while loop match break continue return fn let mut const static struct enum trait impl type " +
			"mod use pub crate super as in ref move where unsafe async await dyn extern",
		constants: "true false self Self None bool char str u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64",
	}, {
		names: ".c .h .cc .cpp .cxx .hh .hpp .m .mm .cu .proto",
		spans: []span{slashes, stars, double, character, {"#", " ", Keyword, firstInLine}},
		keywords: objects + "struct union typedef const extern inline volatile sizeof goto namespace template typename " +
			"using virtual override constexpr auto delete operator",
		constants: "true false NULL nullptr int long short char float double bool unsigned signed size_t",
	}, {
		names: ".java .kt .kts .scala .cs .swift .dart .groovy .gradle .zig", spans: []span{slashes, stars, triple, double, character},
		keywords: objects + "package namespace using final const var val let fun func fn def struct record object override " +
			"throws async await when guard in is pub defer",
		constants: "true false null nil int long short byte char float double boolean bool string",
	}, {
		names: ".php php", spans: []span{slashes, stars, hash, double, single},
		keywords:  objects + "function fn namespace use echo foreach as elseif const trait match",
		constants: "true false null",
	}, {
		names: ".rb .rake .ex .exs gemfile rakefile ruby", spans: []span{hash, triple, double, single},
		keywords: "if elsif else unless while until for in do end case when then def defp defmodule class module begin " +
			"rescue ensure return yield require and or not",
		constants: "true false nil self",
	}, {
		names: ".pl .pm perl", spans: []span{hash, double, single},
		keywords: "if elsif else unless while until for foreach sub my our local use package return last next and or not",
	}, {
		names: ".lua lua", spans: []span{{"--[[", "]]", Comment, multiline}, dashes, double, single},
		keywords:  "if then elseif else end for in while do repeat until function local return break and or not",
		constants: "true false nil",
	}, {
		names: ".sh .bash .zsh .bashrc .zshrc .profile .envrc sh bash dash zsh", inWords: "-./",
		spans:    []span{hash, {`\`, "", Plain, escape}, long, {"'", "'", String, multiline | raw}},
		keywords: "if then elif else fi for in while until do done case esac function return exit export local set source trap",
	}, {
		names: "makefile gnumakefile .mk justfile", spans: []span{hash, double, loose, {"$(", ")", Constant, 0}}, keyEnds: ":=", inWords: "-./",
		keywords: "include ifeq ifneq ifdef ifndef else endif define endef export",
	}, {
		names: "dockerfile containerfile .dockerfile", spans: []span{hash, double, loose},
		keywords: "FROM AS RUN CMD COPY ADD ENV ARG WORKDIR USER EXPOSE VOLUME LABEL ENTRYPOINT HEALTHCHECK SHELL",
	}, {
		names: ".sql", spans: []span{dashes, stars, {"'", "'", String, multiline | raw}}, anyCase: true,
		keywords: "select from where and or not in is as on join left right inner outer group order by having limit union " +
			"insert into values update set delete create alter drop table index view primary foreign key references " +
			"default unique if exists begin commit case when then else end with distinct",
		constants: "true false null",
	}, {
		names: ".json .jsonc .json5 .jsonl .ipynb", spans: []span{slashes, stars, double}, keyEnds: ":", constants: "true false null",
	}, {
		names: ".yaml .yml", spans: []span{hash, {`"`, `"`, String, afterSpace}, loose}, keyEnds: ":", inWords: "-./", constants: "true false null",
	}, {
		names: ".toml .ini .cfg .conf .env .properties .tf .hcl .gitconfig .gitignore .editorconfig config cargo.lock",
		spans: []span{hash, {"[", "", Keyword, firstInLine}, triple, triple1, double, loose}, keyEnds: "=", inWords: "-.", constants: "true false",
	}, {
		names: ".css .scss .less", spans: []span{stars, double, single, {"@", " ", Keyword, afterSpace}}, keyEnds: ":", inWords: "-",
	}, {
		names: ".html .htm .xml .svg .vue .svelte .plist .csproj", spans: []span{markup, double}, keyEnds: "=", inWords: "-:", prose: true, tags: true,
	}, {
		names: ".md .mdx .markdown", prose: true,
		spans: []span{
			markup,
			{"```", "```", String, multiline | raw},
			{"`", "`", String, raw},
			{"#", "", Name, firstInLine},
			{">", "", Comment, firstInLine},
			{"](", ")", Constant, 0},
		},
	}}
})
