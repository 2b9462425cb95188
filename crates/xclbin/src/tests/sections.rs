//! What real Alveo images have and the corpus lacks.

use super::super::layout::MemData;
use super::*;

fn contents(sections: &[(Kind, Vec<u8>)], kind: Kind) -> Vec<u8> {
    sections.iter().find(|section| section.0 == kind).unwrap().1.clone()
}

#[test]
fn interface_uuids_come_from_the_device_tree() {
    let uuids = ["12c8fafb0632499db1c0c6676271b8a6", "7950e1c0f4a7b7c3e2a4c6ffb0e3c2d1"];
    let with = |tree: Vec<u8>| sample().edited(|sections| sections.push((Kind::PARTITION_METADATA, tree)));
    assert_eq!(with(device_tree(&uuids)).unwrap().shell().interface_uuids, uuids);
    assert_eq!(with(device_tree(&[])).unwrap().shell().interface_uuids, [""; 0]);
    let whole = device_tree(&uuids);
    for length in 1..whole.len() {
        assert!(refusal(with(whole[..length].to_vec())).contains("PARTITION_METADATA"), "{length}");
    }
}

#[test]
fn a_signature_is_noticed_and_must_lie_inside_the_file() {
    let mut bytes = sample().image().to_bytes().unwrap();
    assert!(!Xclbin::from_bytes("", bytes.clone()).unwrap().is_signed());
    bytes.extend([0x30; 700]);
    let length = bytes.len() as u64;
    bytes[8..12].copy_from_slice(&700i32.to_le_bytes());
    bytes[304..312].copy_from_slice(&length.to_le_bytes());
    let signed = Xclbin::from_bytes("", bytes.clone()).unwrap();
    assert!(signed.is_signed() && signed.kernels() == sample().kernels);
    assert_eq!(Loadable::new(&signed).unwrap().bytes(), bytes);
    bytes[8..12].copy_from_slice(&900i32.to_le_bytes());
    assert!(refusal(Xclbin::from_bytes("", bytes)).contains("signature"));
}

#[test]
fn group_sections_win_when_they_disagree() {
    let sample = sample();
    let read = sample.edited(|sections| {
        let (banks, connections) = (contents(sections, Kind::MEM_TOPOLOGY), contents(sections, Kind::CONNECTIVITY));
        let records: Vec<Connection> = connections[4..].chunks(12).map(bytemuck::pod_read_unaligned).collect();
        sections.retain(|section| ![Kind::MEM_TOPOLOGY, Kind::CONNECTIVITY].contains(&section.0));
        // The plain ones have one bank, and name a unit that does not exist. Vitis lists each GROUP connection twice.
        sections.push((Kind::MEM_TOPOLOGY, table(&[bytemuck::pod_read_unaligned::<MemData>(&banks[8..48])])));
        sections.push((Kind::CONNECTIVITY, table(&[Connection { arg_index: 0, ip_index: 99, mem_index: 0 }])));
        sections.extend([(Kind::GROUP_TOPOLOGY, banks), (Kind::GROUP_CONNECTIVITY, table(&records.repeat(2)))]);
    });
    let read = read.unwrap();
    assert_eq!((read.banks(), read.kernels()), (&sample.banks[..], &sample.kernels[..]));
}

#[test]
fn an_hbm_group_stands_for_its_members() {
    let mut sample = sample();
    let group = sample.banks.len();
    assert!(group > 4);
    let size = 3 * sample.banks[1].size;
    sample.banks.push(Bank { tag: "MBG[1:3]".into(), size, ..sample.banks[1].clone() });
    let read = Xclbin::from_bytes("", sample.image().to_bytes().unwrap()).unwrap();
    assert_eq!((read.group(group), read.group(1)), (&[1, 2, 3][..], &[][..]));
    assert_eq!(bank_names(&read, [group, 2, 0]), "HBM[0:3]");
}
