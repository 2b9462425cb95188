//! Tables as people save them, and what each should give.

use xclhost_base::Result;

use super::parse;
use super::table::Table;
use crate::Plain;

fn read(text: &str) -> Result<Table> {
    parse(text, &Plain::new('f', 4), false)
}

fn values(table: &Table) -> Vec<f32> {
    table.bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

#[test]
fn clean_files_give_their_values_and_no_message() {
    for (text, shape) in [
        ("1\n2\n\n3\n4", &[4][..]),
        ("1,2\n3,4", &[2, 2]),
        ("# a, b\n1, 2,\n3,4 // end", &[2, 2]),
        ("1|2\n3|4 % the last row\n", &[2, 2]),
        ("\"1\";\"2\";3;4", &[4]),
        ("\"1\" \"2\"\n\"3\", \"4\"", &[2, 2]),
        ("1, 2; 3, 4", &[4]),
        ("1,2;\n3,4;\n", &[2, 2]),
        ("\t1.0f,2.f,\n\t3.0D+00,0x4u\n", &[2, 2]),
        ("1\t\t2\n3.00000000\t4\n", &[2, 2]),
        ("1\t2\t\n3\t4\t\n", &[2, 2]),
        ("1.0_8 2._dp\n3_4 0b1_00\n", &[2, 2]),
        ("#####\n1,2 #NV is no value\n3,4\n", &[2, 2]),
        ("001 002\n003 004\n", &[2, 2]),
        ("1,2\n   \n3,4\n,\n,\n", &[2, 2]),
    ] {
        let table = read(text).unwrap();
        assert_eq!((values(&table), &table.shape[..]), (vec![1.0, 2.0, 3.0, 4.0], shape), "{text:?}");
        assert!(table.notes.is_empty() && table.warnings.is_empty(), "{text:?}: {table:?}");
    }
    for text in
        ["0,1\n2,3\n", "1 200\n3 400\n", "100,200\n300,400\n", "1 200 3; 4 500 6", "0\n0.1\n0.2\n", "\t0\n\t1\n"]
    {
        let table = read(text).unwrap();
        assert!(table.notes.is_empty() && table.warnings.is_empty(), "{text:?}: {table:?}");
    }
}

#[test]
fn a_nan_from_windows_is_a_value_and_no_title() {
    assert!(matches!(values(&read("-nan(ind)\n1\n").unwrap())[..], [first, 1.0] if first.is_nan()));
}

#[test]
fn headings_are_skipped_and_named() {
    for (text, note) in [
        ("a,b\n1,2\n3,4\n", "line 1 (`a,b`)"),
        ("\"time, s\",#hits\n1,2\n3,4\n", "line 1"),
        ("Run 17 calibration\n\nx;y\n1;2\n3;4\n", "lines 1 to 3"),
        ("Run 17 calibration\n1 2\n3 4\n", "line 1"),
        ("2026-01-05\nSamples,2\nch1,ch2\n,mV\n1,2\n3,4\n", "lines 1 to 4"),
        ("\"x y\" \"z\"\n1 2\n3 4\n", "line 1"),
        ("*****\nx y\n1 2\n3 4\n", "lines 1 to 2"),
        ("sep=;\n1;2\n3;4\n", "line 1 (`sep=;`)"),
        ("x,y\n-,-\n1,2\n3,4\n", "lines 1 to 2"),
        ("sep=:\nx:y\n1:2\n3:4\n", "lines 1 to 2"),
        ("% gains\n1 2\n3 4\n", "line 1"),
        ("x\ty\t\n1\t2\t\n3\t4\t\n", "line 1"),
        (",x,y\n0,1,2\n1,3,4\n", "the first column"),
        (",0,1\n0,1,2\n1,3,4\n", "the first column"),
        ("\"\",\"x\",\"y\"\n\"1\",1,2\n\"2\",3,4\n", "the first column"),
    ] {
        let table = read(text).unwrap();
        assert_eq!((values(&table), &table.shape[..]), (vec![1.0, 2.0, 3.0, 4.0], &[2, 2][..]), "{text:?}");
        assert!(table.notes.concat().contains(note) && table.warnings.is_empty(), "{text:?}: {table:?}");
    }
}

#[test]
fn a_file_with_two_readings_is_read_with_a_warning() {
    for (text, expected, warning) in [
        ("1\t\t3\n4\t5\t6\n", &[1.0, 3.0, 4.0, 5.0, 6.0][..], "line 1 has an empty cell"),
        ("1\t\t3\n\t5\t6\n", &[1.0, 3.0, 5.0, 6.0], "line 1 has an empty cell"),
        ("1,2,3\n\n\n4,5,\n", &[1.0, 2.0, 3.0, 4.0, 5.0], "line 4 has an empty cell"),
        ("1,2\n,\n3,4\n", &[1.0, 2.0, 3.0, 4.0], "line 2 has only empty cells"),
        ("# list\n 1\t2 3\n4\n", &[1.0, 2.0, 3.0, 4.0], "line 2 has 3 values, and line 3 has 1"),
        ("1,5 2,5\n", &[1.0, 5.0, 2.0, 5.0], "may have decimal commas"),
        ("1,5\n2\n", &[1.0, 5.0, 2.0], "if `1,5` has a decimal comma"),
        ("1,50\n2,05\n", &[1.0, 50.0, 2.0, 5.0], "line 2 has `2,05`"),
        ("volts\n1,5\n2,5\n", &[1.0, 5.0, 2.0, 5.0], "line 1 names one column"),
        ("Energy keV\n1,5\n2,5\n", &[1.0, 5.0, 2.0, 5.0], "line 1 names one column"),
        ("x\n1 234\n5 678\n", &[1.0, 234.0, 5.0, 678.0], "line 2 has `1 234`"),
        ("   x\n0  5\n1  6\n", &[0.0, 5.0, 1.0, 6.0], "row labels"),
        ("********\n1.5\n", &[1.5], "line 1 (`********`) was skipped"),
        ("1 000\n2 500\n", &[1.0, 0.0, 2.0, 500.0], "line 1 has `1 000`"),
        ("999\n1 234\n", &[999.0, 1.0, 234.0], "if `1 234` is one number"),
        ("1 234;5\n", &[1.0, 234.0, 5.0], "line 1 has `1 234`"),
        ("0,1\n0.5,1.5\n", &[0.0, 1.0, 0.5, 1.5], "pandas"),
        (",x\n0,1\n7,2\n", &[1.0, 2.0], "at line 3"),
        ("x,2\n3,4\n", &[3.0, 4.0], "line 1 (`x,2`) was skipped"),
        ("ff\n10\n", &[10.0], "line 1 (`ff`) was skipped"),
    ] {
        let table = read(text).unwrap();
        assert_eq!(values(&table), expected, "{text:?}");
        assert!(matches!(&table.warnings[..], [only] if only.contains(warning)), "{text:?}: {table:?}");
    }
}

#[test]
fn mistakes_are_refused_with_their_line() {
    for (text, words) in [
        ("1\n2,,3", "line 2 has an empty cell"),
        (",2\n3,4", "line 1 has an empty cell"),
        ("1\n\"\"\n3", "line 2 has an empty cell"),
        ("x,y\n1,2\n3,\n", "line 3 has an empty cell"),
        ("x\ty\n\t2\n3\t4\n", "line 2 has an empty cell"),
        (",x,y\n0,1,\n1,2,\n", "look for an empty cell"),
        ("x,y\n1,2\n3,4,5\n", "line 3 has 3"),
        ("x,y\n1,5,2,5\n", "line 1 names 2 columns"),
        ("x;y\n1 234;5\n", "line 2 has `1 234`"),
        ("1,5;2,5", "line 1 seems to have decimal commas"),
        ("sep=;\n1,5\n", "line 2 seems to have decimal commas"),
        ("1\u{202f}234\n", "spaces between its thousands"),
        ("1,\"3,000\"", "a comma or a space in quotes"),
        ("1\n\"2\n3\n", "line 2 has a quote that is not closed"),
        ("1\n\"2\"3\n", "line 2 has a quote within"),
        ("1\n#N/A\n3", "line 2 has `#N/A`"),
        ("1\n#NV\n3", "line 2 has `#NV`"),
        ("1,2\n#####,3\n", "line 2 has `####`"),
        ("\"x\" \"y\"\n\"1\" 1.5 2\n", "line 1 names 2 columns"),
        ("2\n-1.#IND00\n", "line 2 has `1.#IND00`"),
        ("1f\n20", "line 1: `1f` is not a number; write hex with 0x"),
        ("1,2x\n3,4", "line 1: `2x` is not a number"),
        ("x\nNA\n1\n", "line 2: `NA` is not a number"),
        ("a,1\nb,2\n", "line 1: `a` is not a number"),
        ("1\n50%\n", "line 2: `50%` is not a number"),
        ("1,2\n50 %,60 %\n", "line 2: `%` is not a number"),
        ("1,2\ntotal,3\n", "line 2: `total` is not a number"),
        ("x,y\n# nothing\n", "no numbers"),
    ] {
        let refusal = read(text).expect_err(text).to_string();
        assert!(refusal.contains(words), "{text:?}: {refusal}");
    }
}

#[test]
fn mutations_are_survived() {
    let pieces = [",", ";", "\t", "\"", " ", "e", ".", "%", "nan", "sep=", "\u{feff}", "\u{a0}"];
    for (plain, sample) in [
        (Plain::new('i', 8), "# a, b\n-1, 0x2f\n3e2 4 // end\n"),
        (Plain::new('f', 2), "Title\n,x,y\n0,\"1.5f\",2\n1,3,4\n"),
    ] {
        let read = |bytes: &[u8]| {
            let table = parse(&xclhost_base::files::decode(bytes)?, &plain, false)?;
            assert_eq!(table.shape.iter().product::<usize>() * plain.size, table.bytes.len());
            Result::<()>::Ok(())
        };
        xclhost_testing::mutation::survive(sample.as_bytes(), &pieces, read);
    }
}
