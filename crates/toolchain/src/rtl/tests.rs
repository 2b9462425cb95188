//! Tests of reading `kernel.xml` files, packages and Verilog. None of them runs Verilator.

use std::io::Cursor;

use xclhost_base::{Result, files};
use xclhost_testing::mutation;
use zip::ZipArchive;

use super::clocks_and_resets::PinRole;
use super::hdl::Hdl;
use super::{kernel_xml, package, xml};
use crate::archive::{damaged, zipped};

const KERNEL: &str = include_str!("../../../../hw/rtl/vector_mult/kernel.xml");
const COMPONENT: &str = "<component><name>krnl_VectorMult</name><modelName>top</modelName>\
    <fileSet><name>verilogsynthesis</name><file><name>src/top.v</name></file></fileSet></component>";

fn described(text: &str) -> Result<String> {
    kernel_xml::parse(text).map(|kernels| format!("{kernels:?}"))
}

fn packaged(kernel: &str, component: &str) -> Vec<u8> {
    let entries =
        [("k/kernel.xml", kernel), ("ip_repo/ip/component.xml", component), ("ip_repo/ip/src/top.v", "module top;")];
    zipped(entries.into_iter().chain([("ip_repo/ip/../escape.v", "")]).map(|(name, text)| (name, text.as_bytes())))
        .unwrap()
}

fn unpacked(bytes: &[u8]) -> Result<Vec<package::PackagedKernel>> {
    package::read(ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?)
}

#[test]
fn other_spellings_describe_the_same_kernel() {
    let lines: Vec<&str> = KERNEL.lines().collect();
    let reordered = [&lines[..10], &[lines[13], lines[12], lines[11], lines[10]], &lines[14..]].concat().join("\n\n");
    let hidden = "<arg name=\"global_id\" id=\"\" offset=\"0x40\"/></args><!-- <arg/> --><Report><Port/></Report>";
    for text in [
        reordered,
        KERNEL
            .replace("offset=\"0x10\"", "OFFSET = ' 16 '")
            .replace("0x1C", "0X1c")
            .replace("\"master\"", "\"MASTER\""),
        KERNEL.replace("port=\"m_axi_gmem0\"", "port=\"M_AXI_GMEM0\"").replace(" hostSize=\"0x8\"", ""),
        KERNEL.replace("</args>", hidden),
    ] {
        assert_eq!(described(&text).unwrap(), described(KERNEL).unwrap(), "{text}");
    }
}

#[test]
fn hand_written_xml_need_not_be_well_formed() {
    let expected = described(KERNEL).unwrap();
    let root = &KERNEL[KERNEL.find("<root").unwrap()..];
    for text in [
        format!("\n<!-- A licence -- before the declaration --->\n{KERNEL}"),
        format!("<!DOCTYPE root [<!ENTITY e \"<a>\">]>{root}"),
        format!("{KERNEL}<second/>text &nbsp; \x1b"),
        KERNEL.replace("<arg ", "<x:arg x:note=\"stream<int>\" y:note=\"\" xmlns=\"u\" "),
        KERNEL.replace("\" offset", "\"offset"),
    ] {
        assert_eq!(described(&text).unwrap(), expected, "{text}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{KERNEL}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(described(&files::decode(&utf16).unwrap()).unwrap(), expected);
}

#[test]
fn line_numbers_count_the_lines_inside_comments_and_tags() {
    let text = "<!--\n-->\n<root\n><kernel name=\"k\"\n><ports>\n<port\n/></ports></kernel></root>";
    assert_eq!(described(text).unwrap_err().to_string(), "line 6: this <port> has no `name`; add it");
}

#[test]
fn very_deep_nesting_is_an_error() {
    let text = "<a>".repeat(500_000) + &"</a>".repeat(500_000);
    assert!(described(&text).unwrap_err().to_string().contains("nested 64 deep"));
}

#[test]
fn each_mistake_in_a_kernel_xml_has_its_line() {
    let (deep, many) = ("<a>".repeat(xml::MAX_DEPTH + 1), "<port/>".repeat(kernel_xml::MAX_ITEMS) + "</ports>");
    for (from, to, words) in [
        ("id=\"2\"", "id=\"1\"", "line 13: `out` has the id 1, where 2 is next"),
        ("offset=\"0x10\"", "offset=\"010\"", "line 11: offset=\"010\" is not a plain number"),
        ("offset=\"0x10\"", "offset=\"0x8\"", "among the control registers"),
        ("offset=\"0x34\"", "offset=\"0x36\"", "not a multiple of 4"),
        ("offset=\"0x34\"", "offset=\"0xFFFFFFFFFFFFFFFF\"", "XRT's limit"),
        (" offset=\"0x34\"", "", "line 14: this <arg> has no `offset`"),
        ("name=\"in2\"", "name=\"in1\"", "a second argument is named `in1`"),
        ("name=\"in2\"", "name=\"a;b\"", "`a;b` cannot be a name"),
        ("port=\"m_axi_gmem1\"", "port=\"m_axi_gmem2\"", "which is not declared"),
        ("addressQualifier=\"0\"", "addressQualifier=\"1\"", "does not suit `size`"),
        ("mode=\"slave\"", "mode=\"master\"", "no port with mode=\"slave\""),
        ("ap_ctrl_hs", "fast_adapter", "line 3: `fast_adapter` cannot be simulated"),
        ("</args>", "</args><pins><pin name=\"r\" role=\"low\"/></pins>", "line 15: the pin `r` has the role `low`"),
        ("</args>", "", "line 16: this is not well-formed XML"),
        ("kernel", "kernal", "there is no <kernel>"),
        ("<ports>", &deep, "nested 64 deep"),
        ("</ports>", &many, "over 1024 <port> elements"),
    ] {
        let message = described(&KERNEL.replace(from, to)).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_package_gives_its_synthesis_sources_and_nothing_outside_it() {
    let kernels = unpacked(&packaged(KERNEL, COMPONENT)).unwrap();
    assert_eq!((&*kernels[0].top, &kernels[0].files), ("top", &vec![("src/top.v".into(), b"module top;".to_vec())]));
    let huge = " ".repeat(kernel_xml::MAX_BYTES as usize + 1);
    for (kernel, component, words) in [
        (KERNEL, COMPONENT.replace("src/top.v", "../escape.v"), "it lacks"),
        (KERNEL, COMPONENT.replace("src/top.v", "/etc/top.v"), "no Verilog"),
        (KERNEL, COMPONENT.replace("top.v", "top.vhd"), "cannot read VHDL"),
        (&huge, COMPONENT.to_owned(), "past the limit of 32 MiB"),
    ] {
        let message = unpacked(&packaged(kernel, &component)).err().unwrap().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_package_states_its_clocks_and_resets() {
    let interface = |kind: &str, pin: &str, side: &str, parameter: &str, value: &str| {
        format!(
            "<s:busInterface><s:busType s:name=\"{kind}\"/><s:{side}/><s:physicalPort><s:name>{pin}</s:name></s:physicalPort>\
             <s:parameter><s:name>{parameter}</s:name><s:value>{value}</s:value></s:parameter></s:busInterface>"
        )
    };
    let interfaces = [
        interface("clock", "aux", "slave", "FREQ_HZ", "1"),
        interface("clock", "made", "master", "FREQ_HZ", "1"),
        interface("reset", "rst_b", "slave", "POLARITY", "ACTIVE_LOW"),
        interface("clock", "tick", "slave", "ASSOCIATED_BUSIF", "s_axi_control"),
    ];
    let component = COMPONENT.replace("<fileSet>", &(interfaces.concat() + "<fileSet>"));
    let pins = unpacked(&packaged(KERNEL, &component)).unwrap().remove(0).kernel.pins;
    let stated = [("tick", PinRole::Clock), ("aux", PinRole::Clock), ("rst_b", PinRole::ResetLow)];
    assert_eq!(pins, stated.map(|(name, role)| (name.to_owned(), role)));
}

#[test]
fn damaged_files_are_read_or_refused() {
    let pieces = ["<", "\"", "&#0;", "&#27;", "<a>", "../"];
    let confined = |bytes: &[u8]| {
        let kernels = unpacked(bytes)?;
        assert!(kernels.iter().flat_map(|kernel| &kernel.files).all(|(path, _)| path.starts_with("src")));
        Result::<()>::Ok(())
    };
    mutation::survive(&packaged(KERNEL, COMPONENT), &pieces, confined);
    mutation::survive(KERNEL.as_bytes(), &pieces, |bytes| described(&files::decode(bytes)?));
    mutation::survive(COMPONENT.as_bytes(), &pieces, |bytes| confined(&packaged(KERNEL, &files::decode(bytes)?)));
}

#[test]
fn packages_come_before_their_users_and_the_nearest_copy_of_a_module_counts() {
    let directory = tempfile::tempdir().unwrap();
    let write = |(name, text): (&str, &str)| {
        let path = directory.path().join(name);
        files::write_atomically(&path, text.as_bytes()).map(|()| path).unwrap()
    };
    let files = [
        ("a/part.v", "module part; // far\nendmodule"),
        ("b/top.sv", "/* module other */ module /* is */ top; endmodule"),
        ("b/part.v", "module part; // near\nendmodule"),
        ("b/late.sv", "package late; import early::*; endpackage"),
        ("b/early.sv", "package automatic early; endpackage"),
        ("b/widths.v", "`define WIDTH 8"),
    ];
    let hdl = Hdl::read(&files.map(write), &[], &[]).unwrap();
    let texts: Vec<&str> = hdl.sources_for("top").unwrap().iter().map(|source| &*source.text).collect();
    assert_eq!(texts, [5, 4, 3, 1, 2].map(|number| files[number].1));
    assert!(hdl.sources_for("other").is_err());
}
