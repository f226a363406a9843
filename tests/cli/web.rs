//! Pages, Hacker News and the three registries, all on loopback.

use std::{collections::HashMap, io::Write};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{
    Compression,
    write::{DeflateEncoder, GzEncoder},
};
use serde_json::json;
use sha2::{Digest, Sha256, Sha512};

use crate::{
    library::titles,
    support::{
        Sandbox, assert_has,
        http::{response, serve},
    },
};

/// A path, the response's headers and its body.
type Route = (String, &'static str, Vec<u8>);

fn route(path: &str, headers: &'static str, body: impl AsRef<[u8]>) -> Route {
    (path.into(), headers, body.as_ref().into())
}

/// `SELF` in a text is the server's address. What is under `/private` needs the password `s3cret`.
fn site(routes: impl IntoIterator<Item = Route>) -> String {
    let routes: HashMap<_, _> =
        routes.into_iter().map(|(path, headers, body)| (path, (headers, body))).collect();
    serve(move |request| {
        let password = format!("Basic {}", BASE64_STANDARD.encode("me:s3cret"));
        if request.path.starts_with("/private") && request.headers.get("authorization") != Some(&password) {
            return response(401, "", "");
        }
        let Some((headers, body)) = routes.get(&request.path) else { return response(404, "", "") };
        let text = str::from_utf8(body)
            .map(|text| text.replace("SELF", &format!("http://{}", request.headers["host"])));
        let status = if headers.starts_with("Location") { 302 } else { 200 };
        response(status, headers, text.as_ref().map_or(&body[..], |text| text.as_bytes()))
    })
}

fn with_password(address: &str, password: &str) -> String {
    address.replace("://", &format!("://me:{password}@"))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

fn tarball(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, format!("package/{name}"), text.as_bytes()).unwrap();
    }
    gzip(&archive.into_inner().unwrap())
}

fn wheel(name: &str, text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut archive = rawzip::ZipArchiveWriter::new(&mut bytes);
    let file = archive.new_file(name).compression_method(rawzip::CompressionMethod::DEFLATE);
    let (mut entry, settings) = file.start().unwrap();
    let mut writer = settings.wrap(DeflateEncoder::new(&mut entry, Compression::fast()));
    writer.write_all(text.as_bytes()).unwrap();
    let (packer, descriptor) = writer.finish().unwrap();
    packer.finish().unwrap();
    entry.finish(descriptor).unwrap();
    archive.finish().unwrap();
    bytes
}

const HTML: &str = "Content-Type: text/html\r\n";
const PAGE: &str = r##"<title>Site</title><style>p {}</style><header><a href="/">Home</a></header>
<main><nav>Contents</nav><h1>Guide<a class="headerlink" href="#guide">¶</a></h1><script>alert(1)</script>
<p>See <a href="../api/a b.html?x[]=1">the <code>API</code></a> or <a href="#top">the top</a>.&#27;&#7;
<img src="/i.png" alt="A plot"><span hidden>Secret</span></p><ul><li>caf&eacute;</li></ul>
<pre><code class="language-js">if (<a href="a">a</a> &lt; 1) {}</code></pre></main><footer>Legal</footer>"##;

#[test]
fn browse_prints_the_main_content_with_absolute_links() {
    let address = site([
        route("/old/start", "Location: ../docs/v2/guide\r\n", ""),
        route("/docs/v2/guide", HTML, PAGE),
        route(
            "/plain",
            HTML,
            "<title>Plain</title><header>Menu</header><div class='sidebar'>Links</div><p>Text",
        ),
        route("/latin", "Content-Type: text/html; charset=ISO-8859-1\r\n", b"<p>caf\xE9"),
        route("/a.md", "Content-Type: text/plain\r\n", "\u{FEFF}# <b>As is</b>\r\n\x1b[31mred\u{9B}\x07\r\n"),
        route("/deep", HTML, format!("<p>Top</p>{}", "<span>".repeat(4000))),
    ]);
    let guide = format!(
        "# Guide\n\nSee [the `API`]({address}/docs/api/a%20b.html?x[]=1) or the top. \
         ![A plot]({address}/i.png)\n\n- café\n\n```js\nif (a < 1) {{}}\n```\n"
    );
    for (path, expected) in [
        ("old/start#part", &*guide),
        ("plain", "# Plain\n\nText\n"),
        ("latin", "café\n"),
        ("a.md", "# <b>As is</b>\nred\n"),
        ("deep", "Top\n"),
    ] {
        assert_eq!(Sandbox::new().run(&["browse", &format!("{address}/{path}")]).ok().stdout, expected);
    }
}

#[test]
fn browse_refuses_what_is_no_page() {
    let address = site([
        route("/pdf", "Content-Type: application/pdf\r\n", "%PDF"),
        route("/blob", "", b"\x7FELF\0"),
        route("/loop", "Location: loop\r\n", ""),
        route("/away", "Location: mailto:me\r\n", ""),
        route("/deep", HTML, "<div>".repeat(100_000)),
        route("/huge", HTML, vec![b'a'; 16_000_001]),
    ]);
    for (path, saying) in [
        ("pdf", "it is application/pdf, not text"),
        ("blob", "it is not text"),
        ("loop", "redirected more than 10 times"),
        ("away", "cannot follow the server's redirect"),
        ("deep", "nested over 5000 deep"),
        ("huge", "over the limit of 16 MB"),
        ("none", "/none: the server answered HTTP 404"),
    ] {
        assert_eq!(Sandbox::new().run(&["browse", &format!("{address}/{path}")]).ends(1, saying).stdout, "");
    }
    let cut = serve(|_| b"HTTP/1.1 200 X\r\nContent-Length: 99\r\n\r\nhalf".into());
    assert_eq!(Sandbox::new().run(&["browse", &cut]).ends(1, &cut).stdout, "");
}

#[test]
fn a_password_in_an_address_is_sent_but_never_kept_or_shown() {
    let address =
        site([route("/private/a", "Location: /private/b\r\n", ""), route("/private/b", HTML, PAGE)]);
    let (sandbox, url) = (Sandbox::new(), with_password(&address, "s3cret") + "/private/a");
    sandbox.run(&["import", &url]).ends(0, &format!("imported {address}/private/a: 1 section"));
    assert_eq!(titles(&sandbox, "plot"), ["b.md > Guide"]);
    assert_eq!(sandbox.sh("cat ~/.hako/library.db* | grep -ac s3cret || true"), "0\n");
    for (password, path) in [("s3cret", "/none"), ("s3cret", "/none.git"), ("a/s3cret", ""), ("a@s3cret", "")]
    {
        let run = sandbox.run(&["import", &(with_password(&address, password) + path)]).ends(1, "");
        assert!(!run.stderr.contains("s3cret"), "{}", run.stderr);
    }
    sandbox.run(&["docs", "rm", &url]).ends(0, &format!("deleted {address}/private/a"));
}

#[test]
fn hacker_news_lists_stories_in_order() {
    let story = |id: u32| {
        let item =
            json!({ "id": id, "by": "ann", "score": 7, "descendants": 2, "title": format!("Story {id}") });
        route(&format!("/item/{id}.json"), "", item.to_string())
    };
    let link = json!({ "id": 50, "by": "bo", "score": 1, "title": "A [pdf]\x1b[2J", "url": "https://a.example/(b)" });
    let address = site((1..=40).map(story).chain([
        route("/topstories.json", "", json!((1..=40).rev().collect::<Vec<_>>()).to_string()),
        route("/newstories.json", "", "[52, 51, 50, 1, 2]"),
        route("/item/52.json", "", "null"),
        route("/item/51.json", "", r#"{"id": 51, "deleted": true}"#),
        route("/item/50.json", "", link.to_string()),
    ]));
    let sandbox = Sandbox::new().with("HAKO_HN_URL", &address);
    let top = sandbox.run(&["hn"]).ok().stdout;
    assert!(top.lines().last().unwrap().starts_with("25. [Story 16]"), "{top}");
    let item = "https://news.ycombinator.com/item?id=";
    assert_eq!(
        sandbox.run(&["hn", "newest", "--limit", "2"]).ok().stdout,
        format!(
            "1. [A \\[pdf\\]](https://a.example/%28b%29): 1 points, by bo, [0 comments]({item}50)\n\
             2. [Story 1]({item}1): 7 points, by ann, [2 comments]({item}1)\n"
        )
    );
    sandbox.run(&["hn", "best"]).ends(2, "top and newest");
}

/// A private registry with the package `@acme/ui`.
fn npm() -> Sandbox {
    let mut bomb = tar::Header::new_gnu();
    bomb.set_path("package/zeros").unwrap();
    bomb.set_size(8_000_000_000);
    bomb.set_cksum();
    let (mut routes, mut versions) = (Vec::new(), json!({}));
    for version in "1.0.0 2.0.0 3.0.0 4.0.0 5.0.0 6.0.0 19.2.0 19.10.0 19.11.0-rc.1 20.0.0 21.0.0".split(' ')
    {
        let readme = format!("# UI\nVersion {version}.\n");
        let archive = match version {
            "3.0.0" => gzip(bomb.as_bytes()),
            "4.0.0" => tarball(&[("index.js", "")]),
            "5.0.0" => tarball(&[("README.md", &readme)])[..40].into(),
            _ => tarball(&[
                ("docs/a.md", "# Buttons\nPress."),
                ("test/b.md", "Buttons"),
                ("readme.md", &readme),
            ]),
        };
        let (field, digest) = match version {
            "1.0.0" => ("shasum", hex::encode(sha1::Sha1::digest(&archive))),
            "2.0.0" => ("integrity", format!("sha512-{}", BASE64_STANDARD.encode(Sha512::digest("other")))),
            "6.0.0" => ("shasum", "0".repeat(40)),
            _ => ("integrity", format!("sha512-{}", BASE64_STANDARD.encode(Sha512::digest(&archive)))),
        };
        versions[version] =
            json!({ "dist": { "tarball": format!("SELF/private/{version}.tgz"), field: digest } });
        routes.push(route(&format!("/private/{version}.tgz"), "", archive));
    }
    let listing = json!({ "dist-tags": { "latest": "20.0.0", "next": "21.0.0" }, "versions": versions });
    let results = json!({ "objects": [
        { "package": { "name": "@acme/ui", "version": "20.0.0", "description": "Buttons,\n\x1b[1mboldly" } },
        { "package": { "name": "bare", "version": "1.0.0", "description": null } },
    ] });
    routes.push(route("/private/@acme%2fui", "", listing.to_string()));
    routes.push(route("/private/-/v1/search?text=a%26b%20ui&size=25", "", results.to_string()));
    Sandbox::new().with("npm_config_registry", &(with_password(&site(routes), "s3cret") + "/private/"))
}

#[test]
fn npm_versions_are_chosen_as_npm_does() {
    let sandbox = npm();
    for (wanted, version) in [
        ("", "20.0.0"),
        ("@next", "21.0.0"),
        ("@19", "19.10.0"),
        ("@19.^", "19.10.0"),
        ("@^19.1.0", "19.10.0"),
        ("@19.2.x", "19.2.0"),
        ("@19.11.0-rc.1", "19.11.0-rc.1"),
        ("@1", "1.0.0"),
    ] {
        let readme = sandbox.run(&["npm", "docs", &format!("@acme/ui{wanted}")]).ok().stdout;
        assert_eq!(readme, format!("# UI\nVersion {version}.\n"));
    }
    assert_eq!(
        sandbox.run(&["npm", "search", "a&b", "ui"]).ok().stdout,
        "- [@acme/ui](https://www.npmjs.com/package/@acme/ui) 20.0.0: Buttons, boldly\n\
         - [bare](https://www.npmjs.com/package/bare) 1.0.0\n"
    );
}

#[test]
fn a_package_is_imported_whole_or_not_at_all() {
    let sandbox = npm();
    sandbox.run(&["import", "npm:@acme/ui@19"]).ends(0, "not taken for docs: test/b.md");
    for (package, saying) in [
        ("@acme/ui@2", "does not match the registry's digest"),
        ("@acme/ui@6", "does not match the registry's digest"),
        ("@acme/ui@3", "it unpacks to over 500 MB"),
        ("@acme/ui@4", "has no docs in its archive"),
        ("@acme/ui@5", "cannot read the archive of npm:@acme/ui@5.0.0"),
        ("@acme/ui@7", "has no version 7; the newest are 21.0.0, 20.0.0, 19.10.0"),
        ("other", "/private has no package other"),
    ] {
        assert!(
            !sandbox.run(&["import", &format!("npm:{package}")]).ends(1, saying).stderr.contains("s3cret")
        );
    }
    assert_eq!(
        sandbox.run(&["docs"]).ok().stdout,
        "npm:@acme/ui@19.10.0  2 sections; covers @acme/ui@19.10.0\n"
    );
    assert_eq!(titles(&sandbox, "buttons"), ["docs/a.md > Buttons"]);
    sandbox.run(&["import", "npm:@acme/ui"]).ok();
    sandbox
        .run(&["docs", "rm", "npm:@acme/ui"])
        .ends(1, "could be npm:@acme/ui@19.10.0 or npm:@acme/ui@20.0.0");
    sandbox.run(&["docs", "rm", "npm:@acme/ui@19"]).ends(0, "deleted npm:@acme/ui@19.10.0");
}

#[test]
fn a_crate_gives_the_docs_of_its_root() {
    let code = "//! # Parsing\n//!\n//! Call it.\n/*!\n# Printing\nShow it.\n*/\nmod a {\n    //! inner\n}\n/// item\n";
    let archive = tarball(&[("src/lib.rs", code), ("README.md", "About it.")]);
    let entry = |version, yanked| json!({ "name": "Tiny", "vers": version, "cksum": hex::encode(Sha256::digest(&archive)), "yanked": yanked });
    for (folder, path) in
        [("SELF/dl", "/dl/Tiny/0.1.0/download"), ("SELF/{prefix}/{crate}-{version}", "/Ti/ny/Tiny-0.1.0")]
    {
        let index = site([
            route("/config.json", "", json!({ "dl": folder }).to_string()),
            route("/ti/ny/tiny", "", format!("{}\n{}\n", entry("0.1.0", false), entry("0.1.1", true))),
            route(path, "", &archive),
        ]);
        let sandbox = Sandbox::new().with("HAKO_CRATES_INDEX", &format!("sparse+{index}/"));
        sandbox.run(&["import", "crate:tiny@0.1"]).ends(0, "crate:tiny@0.1.0: 3 sections");
        assert_eq!(
            titles(&sandbox, "call show inner item"),
            ["src/lib.rs > Parsing", "src/lib.rs > Printing"]
        );
    }
}

#[test]
fn pypi_gives_the_source_or_else_the_wheel() {
    let metadata = "Name: My.Lib\nDescription-Content-Type: text/markdown\n\n# Summary\nA zebra.\n";
    let source =
        tarball(&[("PKG-INFO", metadata), ("README.rst", "About\n=====\nA zebra."), ("docs/a.txt", "zebra")]);
    let files = [
        ("my_lib-1.0.tar.gz", source),
        ("my_lib-1.0-py3-none-any.whl", Vec::new()),
        ("my_lib-2.0-py3-none-any.whl", wheel("my_lib-2.0.dist-info/METADATA", metadata)),
        ("my_lib-3.0rc1.tar.gz", Vec::new()),
    ];
    let link = |(name, bytes): &(&str, Vec<u8>)| {
        format!("<a href='../../files/{name}#sha256={}'>{name}</a>", hex::encode(Sha256::digest(bytes)))
    };
    let page = files.iter().map(link).collect::<String>()
        + "<a data-yanked href='/files/my_lib-2.1.tar.gz'></a><a href='/files/my_lib-0.5.tar.gz#sha256=0'></a>";
    let routes = files.iter().map(|(name, bytes)| route(&format!("/files/{name}"), "", bytes));
    let others = [route("/simple/my-lib/", HTML, page), route("/files/my_lib-0.5.tar.gz", "", "")];
    let sandbox = Sandbox::new().with("PIP_INDEX_URL", &(site(routes.chain(others)) + "/simple"));
    sandbox.run(&["import", "pypi:My.Lib"]).ends(0, "pypi:my.lib@2.0: 1 section");
    assert_eq!(titles(&sandbox, "zebra"), ["README.md > Summary"]);
    sandbox.run(&["import", "pypi:my_lib==1.0"]).ends(0, "@1.0: 2 sections");
    assert_has(&titles(&sandbox, "zebra").join("\n"), "README.rst > About");
    sandbox.run(&["import", "pypi:my-lib@0.5"]).ends(1, "does not match the registry's digest");
}
