//! `hako scan` and `:find-code`.

use std::{fs, os::unix::fs::MetadataExt, path::PathBuf, thread, time::Duration};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{Sandbox, assert_has, chat::Chat, pty::Pty, wait_until};

/// A file's name, its text, and for each definition `KIND OWNER.NAME LINES | SIGNATURE | DOC`.
const LANGUAGES: [(&str, &str, &str); 8] = [
    (
        "a.rs",
        "//! Of the module.
/// A shelf. It holds things.
#[derive(Debug)]
pub struct Shelf<T> { items: Vec<T> }
impl<T> fmt::Display for store::Shelf<T> {
    /// Draws it, e.g. in
    /// a log.
    fn fmt(
        &self, // not used
        out: &mut Formatter,
    ) -> Result { fn local() {} }
}
trait Store { fn get(&self) -> u8; }
const LIMIT: usize = 3; // trails
enum Side { Left }
macro_rules! twice {
    () => {};
}
cfg_net! {
    /// Dials.
    pub async fn dial() {}
}
mod inner { type Pair = (u8, u8); }",
        "struct Shelf 3-4 | pub struct Shelf<T> | A shelf.
impl Shelf 5-12 | impl<T> fmt::Display for store::Shelf<T>
method Shelf.fmt 8-11 | fn fmt(&self, out: &mut Formatter) -> Result | Draws it, e.g. in a log.
trait Store 13-13 | trait Store
method Store.get 13-13 | fn get(&self) -> u8
constant LIMIT 14-14 | const LIMIT: usize = 3
enum Side 15-15 | enum Side
macro twice 16-18 | macro_rules! twice
function dial 21-21 | pub async fn dial() | Dials.
module inner 23-23 | mod inner
type inner.Pair 23-23 | type Pair = (u8, u8)",
    ),
    (
        "a.py",
        "#!/usr/bin/env python
LIMIT = 3
@dataclass(
    frozen=True)
class Étagère(Base):
    '''A shelf.

    More.'''
    @property
    async def size(self, a: int = 1) -> int:
        def local():
            'Not the doc of size.'
# Adds up.
def total(): pass",
        "variable LIMIT 2-2 | LIMIT = 3
class Étagère 3-12 | class Étagère(Base) | A shelf.
method Étagère.size 9-12 | async def size(self, a: int = 1) -> int
function total 14-14 | def total() | Adds up.",
    ),
    (
        "a.jsx",
        "/** Adds.
 * @param a one */
export async function add(a, b) { const local = () => a < b; }
export const View = ({ x }) => <div>{x}</div>;
export const LIMIT = 3;
const path = require('path');
class Shelf extends Base {
  #take() {}
  onClick = () => {}
}
Shelf.prototype.put = function (x) {};
module.exports.run = () => {};
export default function (x) {}",
        "function add 3-3 | export async function add(a, b) | Adds.
function View 4-4 | export const View = ({ x }) =>
variable LIMIT 5-5 | export const LIMIT = 3
class Shelf 7-10 | class Shelf extends Base
method Shelf.#take 8-8 | #take()
method Shelf.onClick 9-9 | onClick = () =>
method Shelf.put 11-11 | Shelf.prototype.put = function (x)
function run 12-12 | module.exports.run = () =>
function default 13-13 | export default function (x)",
    ),
    (
        "a.ts",
        "export interface Store<T> { get(key: string): T; }
export type Pair = [number, number];
/** A shelf. */
@Component({ a: 1 })
export abstract class Shelf {
  abstract take(): void;
}
function cast(a: any) { return <string>a; }
namespace Util { enum Side { Left } }",
        "interface Store 1-1 | export interface Store<T>
method Store.get 1-1 | get(key: string): T
type Pair 2-2 | export type Pair = [number, number]
class Shelf 4-7 | export abstract class Shelf | A shelf.
method Shelf.take 6-6 | abstract take(): void
function cast 8-8 | function cast(a: any)
module Util 9-9 | namespace Util
enum Util.Side 9-9 | enum Side",
    ),
    (
        "a.tsx",
        "const Row = (row: Props) => <li>it's {row.name}</li>;\nfunction last(): void {}",
        "function Row 1-1 | const Row = (row: Props) =>\nfunction last 2-2 | function last(): void",
    ),
    (
        "a.go",
        "package a
// Shelf holds things.
type Shelf[T any] struct {
	items []T
}
type Store interface {
	Get(key string) int
}
const (
	A, B = 1, 2
)
var _ = other
// Put adds one.
func (s *Shelf[T]) Put(x T) error { var local int; return nil }
func New() {}",
        "struct Shelf 3-5 | type Shelf[T any] struct | Shelf holds things.
interface Store 6-8 | type Store interface
method Store.Get 7-7 | Get(key string) int
constant A 10-10 | A, B = 1, 2
constant B 10-10 | A, B = 1, 2
method Shelf.Put 14-14 | func (s *Shelf[T]) Put(x T) error | Put adds one.
function New 15-15 | func New()",
    ),
    (
        "a.c",
        "#define GUARD
#define MAX(a, b) ((a) > (b) ? (a) : (b))
BEGIN_DECLS

/* A shelf. */
typedef struct {
  int n;
} shelf;
struct node { struct node *next; };
typedef int CALLBACK(visit)(void *);
/** Finds. */
EXPORT(const char *) find(int id);
static char **
names(void) { int local; }
int (*hook)(int);
INLINE(int) one(void) { return 1; }",
        "macro MAX 2-2 | #define MAX(a, b)
type shelf 6-8 | typedef struct {…} shelf | A shelf.
struct node 9-9 | struct node
type visit 10-10 | typedef int CALLBACK(visit)(void *)
prototype find 12-12 | EXPORT(const char *) find(int id) | Finds.
function names 13-14 | static char ** names(void)
variable hook 15-15 | int (*hook)(int)
function one 16-16 | INLINE(int) one(void)",
    ),
    (
        "A.java",
        "/** A shelf. */
@Deprecated
public class Shelf<T> extends Base {
  public static final int LIMIT = 3;
  private int count;
  public Shelf(int n) {}
  /** Puts. */
  @Override
  public void put(@Nullable T x) throws Full { new Runnable() { public void run() {} }; }
  interface Store { int get(); }
  record Pair(int a) {}
}",
        "class Shelf 2-12 | public class Shelf<T> extends Base | A shelf.
constant Shelf.LIMIT 4-4 | public static final int LIMIT = 3
method Shelf.Shelf 6-6 | public Shelf(int n)
method Shelf.put 8-9 | public void put(@Nullable T x) throws Full | Puts.
interface Shelf.Store 10-10 | interface Store
method Store.get 10-10 | int get()
class Shelf.Pair 11-11 | record Pair(int a)",
    ),
];

fn with_files(sandbox: Sandbox, files: &[(&str, &str)]) -> Sandbox {
    files.iter().for_each(|(name, text)| sandbox.write(name, text));
    sandbox
}

fn project(files: &[(&str, &str)]) -> Sandbox {
    with_files(Sandbox::new(), files)
}

#[track_caller]
fn scan(sandbox: &Sandbox, path: &str) -> Value {
    serde_json::from_str(&sandbox.run(&["scan", path, "-f", "json"]).ok().stdout).unwrap()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

/// `PATH:NAME` for each definition.
#[track_caller]
fn names(sandbox: &Sandbox, path: &str) -> String {
    let of_file = |file: &Value| {
        let name = |own: &Value| format!("{}:{}", file["path"], own["name"]).replace('"', "");
        items(&file["definitions"]).map(name).collect::<Vec<_>>()
    };
    items(&scan(sandbox, path)["files"]).flat_map(of_file).collect::<Vec<_>>().join(" ")
}

fn cache(sandbox: &Sandbox) -> Option<PathBuf> {
    Some(sandbox.path("~/.hako/cache/maps").read_dir().ok()?.next()?.unwrap().path())
}

#[test]
fn each_language_gives_its_definitions_however_the_file_was_saved() {
    let describe = |own: &Value| {
        let text = |key: &str| own[key].as_str().unwrap();
        let owner = own["owner"].as_str().map_or_default(|owner| format!("{owner}."));
        let doc = own["doc"].as_str().map_or_default(|doc| format!(" | {doc}"));
        let lines = format!("{}-{}", own["lines"][0], own["lines"][1]);
        format!("{} {owner}{} {lines} | {}{doc}", text("kind"), text("name"), text("signature"))
    };
    for (name, text, expected) in LANGUAGES {
        let sandbox = project(&[(name, text)]);
        let comment: &[u8] = if name.ends_with(".py") { b"\n# caf\xE9" } else { b"\n// caf\xE9" };
        sandbox.write(&format!("b{name}"), format!("\u{FEFF}{}\r\n", text.replace('\n', "\r\n")));
        sandbox.write(&format!("c{name}"), [text.as_bytes(), comment].concat());
        let describe =
            |file: &Value| items(&file["definitions"]).map(describe).collect::<Vec<_>>().join("\n");
        assert_eq!(items(&scan(&sandbox, ".")["files"]).map(describe).collect::<Vec<_>>(), [expected; 3]);
    }
}

#[test]
fn each_format_keeps_code_and_docs_from_reading_as_its_own_marks() {
    let source = "class Shelf:\n    '''A shelf.'''\n    def put(self, mark='`'): pass\n";
    let sandbox = project(&[("lib/a.py", source), ("b.js", "class B {\n*each() {} }"), ("empty.py", "")]);
    let markdown = "## `b.js`\n\n- `class B` (class, line 1)\n  - `*each()` (method, line 2)\n\n\
        ## `lib/a.py`\n\n- `class Shelf` (class, line 1): A shelf.\n  - `` def put(self, mark='`') `` (method, line 3)\n";
    assert_eq!(sandbox.run(&["scan"]).ok().stdout, markdown);
    let org = "* b.js\n** B (class, line 1)\n#+begin_src javascript\nclass B\n#+end_src\n\
        *** each (method, line 2)\n#+begin_src javascript\n,*each()\n#+end_src\n";
    assert_eq!(sandbox.run(&["scan", "b.js", "--format=org"]).ok().stdout, org);
    let shelf = json!({ "kind": "class", "name": "Shelf", "owner": null, "depth": 0, "line": 1, "lines": [1, 3],
        "signature": "class Shelf", "doc": "A shelf." });
    let put = json!({ "kind": "method", "name": "put", "owner": "Shelf", "depth": 1, "line": 3, "lines": [3, 3],
        "signature": "def put(self, mark='`')", "doc": null });
    let file = json!({ "path": "a.py", "language": "python", "definitions": [shelf, put] });
    assert_eq!(scan(&sandbox, "lib"), json!({ "version": 1, "files": [file], "skipped": [] }));
}

#[test]
fn a_wrong_command_line_names_its_fault() {
    for (arguments, code, message) in [
        ("-f xml", 2, "--format xml: the formats are md, org and json"),
        (". extra", 2, "unexpected argument extra"),
        ("--about cookies", 2, "--about needs --outline"),
        ("--outline 99 -f org", 2, "an outline has no --format"),
        ("nowhere", 1, "nowhere: No such file or directory"),
        (".", 0, "no definitions in Rust, Python"),
    ] {
        let arguments: Vec<_> = ["scan"].into_iter().chain(arguments.split(' ')).collect();
        Sandbox::new().run(&arguments).ends(code, message);
    }
}

#[test]
fn the_cache_follows_every_change() {
    let sandbox = project(&[("a.py", "def one(): pass"), ("b.py", "def two(): pass"), ("c.py", "C = 1")]);
    // Only files of this age are trusted by their times.
    thread::sleep(Duration::from_millis(3100));
    assert_eq!(names(&sandbox, "."), "a.py:one b.py:two c.py:C");
    let written = || cache(&sandbox).unwrap().metadata().unwrap().ino();
    let first = written();
    assert_eq!((names(&sandbox, "."), written()), ("a.py:one b.py:two c.py:C".into(), first));

    let edit = |name| format!("touch -r a.py then; printf 'def {name}(): pass' > a.py; touch -r then a.py");
    for (change, expected) in [
        (&*edit("six"), "a.py:six b.py:two c.py:C"),
        (&*edit("ten"), "a.py:ten b.py:two c.py:C"),
        ("mkdir d; mv b.py d/e.py", "a.py:ten c.py:C d/e.py:two"),
        ("rm c.py", "a.py:ten d/e.py:two"),
        ("echo d > .gitignore", "a.py:ten"),
        ("sed -i s/ten/bad/g ~/.hako/cache/maps/*", "a.py:ten"),
        ("truncate -s 20 ~/.hako/cache/maps/*", "a.py:ten"),
        ("truncate -s 0 ~/.hako/cache/maps/*", "a.py:ten"),
        ("rm -r ~/.hako; touch ~/.hako", "a.py:ten"),
    ] {
        sandbox.sh(change);
        assert_eq!(names(&sandbox, "."), expected, "{change}");
    }
}

#[test]
fn each_project_has_its_own_cache_until_it_is_long_unused() {
    let sandbox = project(&[("b-c/a.py", "A = 1"), ("b/c/a.py", "B = 1")]);
    assert_eq!([names(&sandbox, "b-c"), names(&sandbox, "b/c")], ["a.py:A", "a.py:B"]);
    assert_eq!(
        sandbox.sh("ls ~/.hako/cache/maps | wc -l; touch -d '40 days ago' ~/.hako/cache/maps/*"),
        "2\n"
    );
    names(&sandbox, ".");
    assert_eq!(sandbox.sh("ls ~/.hako/cache/maps | wc -l"), "1\n");
}

#[test]
fn links_packages_and_secrets_stay_out() {
    let names_of_files =
        ["a.py", "node_modules/p/b.py", ".aws/c.py", ".hako/d.py", "~/outside/e.py", "f.txt"];
    let sandbox = project(&names_of_files.map(|name| (name, "A = 1")));
    sandbox.sh("ln -s ~/outside folder; ln -s ~/outside/e.py link.py; ln -s . loop; mkfifo pipe.py");
    assert_eq!(names(&sandbox, "."), "a.py:A");
    assert_eq!(names(&sandbox, "node_modules"), "p/b.py:A");
}

#[test]
fn a_file_beyond_a_limit_is_named_every_time() {
    let cases = [
        ("binary.ts", "let a = 1;\0".to_owned(), "it is binary, or UTF-16"),
        ("deep.rs", "mod a {\n".repeat(50_000), "its brackets are nested over 1000 deep"),
        ("endless.c", "/* a\n".repeat(190_000), "parsing it took over 3 s"),
        ("generic.java", "A<\n".repeat(2000), "its brackets are nested over 1000 deep"),
        ("huge.py", "A = 1\n".repeat(200_000), "the file is over the limit of 1 MB"),
        (
            "small.js",
            "function a(){};".repeat(1000),
            "it looks minified, with lines of over 250 bytes on average",
        ),
    ];
    // A syntax error, or a deep tree with no brackets, loses nothing around it.
    let chain = format!("B = = 2\n\nA = 1{}\ndef after(): pass", " \\\n+ 1".repeat(50_000));
    let sandbox = project(&[("chain.py", &chain)]);
    cases.iter().for_each(|(name, text, _)| sandbox.write(name, text));
    let notices: String = cases.iter().map(|(name, _, why)| format!("· skipped {name}: {why}\n")).collect();
    let skipped: Value = cases.iter().map(|(name, _, why)| json!({ "path": name, "why": why })).collect();
    assert_eq!(sandbox.run(&["scan"]).ok().stderr, notices);
    assert_eq!(scan(&sandbox, ".")["skipped"], skipped);
    assert_has(&names(&sandbox, "."), "chain.py:after");
}

#[test]
fn names_from_files_stay_text() {
    let sandbox = project(&[("a\n## b.py", "def f():\n    'Says \x1b[2Jhello.'")]);
    let mut terminal = Pty::spawn(sandbox.command(&["scan"]));
    assert_has(&terminal.expect("Says ␛[2Jhello."), r"## `a\n## b.py`");
    assert_eq!(terminal.exit_code(), 0);
}

fn many_files(count: usize, functions: usize) -> Sandbox {
    let sandbox = project(&[("0.py", &"def f(a): return a + 1\n".repeat(functions))]);
    (1..count)
        .for_each(|name| fs::hard_link(sandbox.path("0.py"), sandbox.path(&format!("{name}.py"))).unwrap());
    sandbox
}

#[test]
fn a_scan_that_runs_out_of_time_keeps_its_work() {
    let sandbox = many_files(200, 100);
    for patience in 0.. {
        sandbox.run(&["scan", "--within", &patience.to_string()]).ends(1, "the time ran out");
        if cache(&sandbox).is_some() {
            break;
        }
    }
    assert_eq!(items(&scan(&sandbox, ".")["files"]).count(), 200);
    let size = || cache(&sandbox).unwrap().metadata().unwrap().len();
    let whole = size();
    sandbox.run(&["scan", "--within", "0"]).ends(1, "the time ran out");
    assert_eq!(size(), whole);
}

#[test]
fn ctrl_c_stops_a_scan() {
    let sandbox = many_files(2000, 30_000);
    let mut hako = sandbox.spawn(&["scan"]);
    wait_until(|| fs::read_dir(format!("/proc/{}/task", hako.id())).unwrap().count() > 1);
    kill_process(Pid::from_child(&hako), Signal::INT).unwrap();
    assert_eq!(hako.wait().unwrap().code(), Some(130));
}

const SHOP: [(&str, &str); 8] = [
    (
        "shop/basket.py",
        "from shop.money import Money\nclass Basket:\n    def total(self): Money()\n    def remove_item(self): pass",
    ),
    (
        "shop/money.py",
        "def unused(): pass\nclass Money:\n    def rounded(self):\n        'To the nearest cent.'",
    ),
    (
        "shop/order.py",
        "from shop.money import Money\nclass Order:\n    def total(self): Money()\n    def logout(self): pass",
    ),
    ("shop/tax.py", "from shop.money import Money\ndef vat():\n    def lookup_rate(): Money()"),
    ("shop/tests/fakes.py", "def vat(): pass"),
    ("web.ts", "function parseHTTPHeaders(a: string): void;\nfunction parseHTTPHeaders(a: any) {}"),
    ("zip.h", "/** Makes an archive smaller. */\nint squeeze(void);"),
    ("zip.c", "\nint squeeze(void) { return 0; }"),
];

#[test]
fn find_code_takes_a_symbol_or_plain_words() {
    let (chat, sandbox) = Chat::start([]);
    let sandbox = with_files(sandbox, &SHOP);
    for (question, start) in [
        ("Money", "shop/money.py:2  class Money\n"),
        ("Order.total", "shop/order.py:3  def total(self)\nshop/basket.py:3"),
        ("Basket::total()", "shop/basket.py:3  def total(self)\nshop/order.py:3"),
        ("vat", "shop/tax.py:2  def vat()\nshop/tests/fakes.py:1"),
        ("lookup_rate", "shop/tax.py:3  def lookup_rate()\n"),
        ("httphead", "web.ts:1  function parseHTTPHeaders(a: string): void\n"),
        ("where is a header parsed?", "web.ts:1"),
        ("nearest cents", "shop/money.py:3  def rounded(self)\n"),
        ("erase something from the basket", "shop/basket.py:4"),
        ("log out", "shop/order.py:4"),
        ("a smaller archive", "zip.c:2  int squeeze(void)\n"),
        ("giraffe", "No definition matches.\n"),
        ("???", "No definition matches.\n"),
    ] {
        let answer = sandbox.type_in(&format!(":find-code {question}\n")).stdout;
        assert!(answer.starts_with(start), "{question}:\n{answer}");
        assert!(!answer.contains("web.ts:2") && !answer.contains("zip.h"), "{question}:\n{answer}");
    }
    assert_has(&sandbox.feed(&["--trust"], ":find-code\n").stderr, "usage: :find-code TEXT");
    sandbox.write("binary.c", "\0");
    assert_has(&sandbox.type_in(":find-code vat\n").stderr, "skipped binary.c");
    assert!(chat.requests().is_empty());
}

#[test]
fn an_outline_puts_the_most_used_and_the_asked_for_first_within_its_budget() {
    let sandbox = project(&SHOP);
    let outline = |bytes: usize, about| {
        sandbox.run(&["scan", "--outline", &bytes.to_string(), "--about", about]).ok().stdout
    };
    assert_eq!(outline(75, ""), "shop/money.py\n class Money\n[left out: 14 definitions, 7 whole files]\n");
    for (about, start) in [
        ("fix `tax.py`.", "shop/tax.py\n def vat()\n"),
        ("removing an item fails", "shop/basket.py\n class Basket\n  def remove_item(self)\n"),
    ] {
        assert!(outline(110, about).starts_with(start), "{}", outline(110, about));
    }
    sandbox.write("settings.py", "PASSWORD = 'hunter2'");
    assert_has(&outline(1000, ""), "settings.py\n PASSWORD\n");
    for bytes in (1..600).step_by(23) {
        let outline = outline(bytes, "total");
        assert!(outline.len() <= bytes && (bytes < 100 || outline.ends_with(" whole files]\n")), "{outline}");
    }
}
