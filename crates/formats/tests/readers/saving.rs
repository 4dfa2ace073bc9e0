//! The ways in which people and programs save a table or an array.

use std::io::Write;

use meanpath_formats::{Frame, FrameColumn, Held};

pub(crate) type Table = Vec<Vec<String>>;

pub(crate) fn cells(text: &str) -> Table {
    text.lines().map(|line| line.split(',').map(str::to_owned).collect()).collect()
}

/// A table under its header, saved in each way that must be read like the plain one.
pub(crate) fn in_every_way(table: &Table) -> Vec<(&'static str, Held)> {
    let width = table[0].len();
    let text = |table: &Table, separator: &str, cell: fn(&str) -> String| -> String {
        let line = |row: &Vec<String>| {
            row.iter().map(|c| cell(c)).collect::<Vec<_>>().join(separator) + "\n"
        };
        table.iter().map(line).collect()
    };
    let changed = |change: &dyn Fn(usize, &mut Vec<String>)| {
        let mut table = table.clone();
        table.iter_mut().enumerate().for_each(|(number, row)| change(number, row));
        table
    };
    let csv = |table: &Table| text(table, ",", str::to_owned);
    let quoted = |cell: &str| format!("\"{cell}\"");
    let plain = csv(table);
    let (header, body) = plain.split_once('\n').unwrap();
    let counter = |number: usize| number.checked_sub(1).map(|n| n.to_string()).unwrap_or_default();
    let by_r = changed(&|number, row| {
        row.splice(0..0, (number > 0).then(|| number.to_string())).for_each(drop)
    });
    let titled = [cells("My table\n\n"), table.clone()].concat();
    let texts = [
        plain.clone(),
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        plain.replace('\n', "\r"),
        plain.replace('\n', ",\n\n"),
        format!("My table; second draft\nseed,42\n\n,,\n{plain},,\n"),
        format!("# Exported today\n{plain}# The end\n"),
        format!("{header}\n{}\n{body}", vec!["-"; width].join(",")),
        format!("Details{}Values\n{plain}", ",".repeat(width - 1)),
        format!("sep=;\n{}", text(table, ";", |cell| cell.replace('.', ","))),
        text(table, ",", |cell| format!("\"{}\"", cell.replace('.', ","))),
        text(table, "\t", str::to_owned),
        text(table, " | ", str::to_owned),
        text(table, ", ", quoted),
        text(table, " ", |cell| format!("{cell:>9}")),
        format!(
            "# {}",
            text(table, "\t", |cell| cell
                .parse()
                .map_or(cell.to_owned(), |x: f64| format!("{x:.18e}")))
        ),
        text(table, " ", |cell| cell.replace('.', ",")),
        text(&by_r, " ", quoted),
        format!("{}\n{body}", header.to_uppercase()),
        csv(&changed(&|number, row| row.insert(0, counter(number)))),
        csv(&changed(&|_, row| row.insert(0, String::new()))),
        csv(&changed(&|number, row| {
            let read_back = if number == 0 { "Unnamed: 0".into() } else { counter(number) };
            row.splice(0..0, [counter(number), read_back]).for_each(drop)
        })),
    ];
    let utf16 = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut all: Vec<_> =
        texts.into_iter().map(|text| ("x.csv", Held::Bytes(text.into()))).collect();
    all.extend([
        ("x.txt", Held::Bytes(utf16)),
        ("x.xlsx", Held::Bytes(workbook(&[("Data", table)]))),
        ("x.xlsx", Held::Bytes(workbook(&[("About", &cells("Read me")), ("Data", &titled)]))),
        ("x.xlsx:New", Held::Bytes(workbook(&[("Old", &cells("1,2")), ("New", table)]))),
        ("frame", Held::Frame(frame(table))),
    ]);
    all
}

pub(crate) fn frame(table: &Table) -> Frame {
    let column = |(index, heading): (usize, &String)| {
        let texts: Vec<String> = table[1..].iter().map(|row| row[index].clone()).collect();
        let cells = match texts.iter().map(|text| text.parse()).collect() {
            Ok(numbers) => FrameColumn::Numbers(numbers),
            Err(_) => FrameColumn::Texts { codes: (0..texts.len() as u32).collect(), texts },
        };
        (heading.clone(), cells)
    };
    Frame { columns: table[0].iter().enumerate().map(column).collect(), index_columns: 0 }
}

pub(crate) fn workbook(sheets: &[(&str, &Table)]) -> Vec<u8> {
    zipped(&workbook_parts(sheets))
}

/// The least that makes a workbook. Each table begins in column B.
pub(crate) fn workbook_parts(sheets: &[(&str, &Table)]) -> Vec<(String, Vec<u8>)> {
    const KINDS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let (mut parts, mut listed, mut related) = (Vec::new(), String::new(), String::new());
    for (number, (name, table)) in sheets.iter().enumerate() {
        let mut rows = String::new();
        for (row, cells) in (1..).zip(*table) {
            rows += &format!("<row r=\"{row}\">");
            for (column, cell) in ('B'..).zip(cells).filter(|(_, cell)| !cell.is_empty()) {
                let content = match cell.as_str() {
                    "True" | "False" => format!("t=\"b\"><v>{}</v>", u8::from(cell == "True")),
                    _ if cell.parse::<f64>().is_ok() => format!("><v>{cell}</v>"),
                    _ => format!("t=\"inlineStr\"><is><t>{cell}</t></is>"),
                };
                rows += &format!("<c r=\"{column}{row}\" {content}</c>");
            }
            rows += "</row>";
        }
        let sheet = format!("<worksheet><sheetData>{rows}</sheetData></worksheet>");
        parts.push((format!("xl/worksheets/{number}.xml"), sheet));
        listed += &format!("<sheet name=\"{name}\" sheetId=\"{number}\" r:id=\"s{number}\"/>");
        related += &format!(
            "<Relationship Id=\"s{number}\" Type=\"{KINDS}/worksheet\" Target=\"worksheets/{number}.xml\"/>"
        );
    }
    let root = format!(
        "<Relationship Id=\"w\" Type=\"{KINDS}/officeDocument\" Target=\"xl/workbook.xml\"/>"
    );
    parts.extend([
        (
            "xl/workbook.xml".into(),
            format!("<workbook xmlns:r=\"{KINDS}\"><sheets>{listed}</sheets></workbook>"),
        ),
        ("xl/_rels/workbook.xml.rels".into(), format!("<Relationships>{related}</Relationships>")),
        ("_rels/.rels".into(), format!("<Relationships>{root}</Relationships>")),
    ]);
    parts.into_iter().map(|(name, text)| (name, text.into_bytes())).collect()
}

pub(crate) fn npy(kind: &str, fortran: bool, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let shape: String = shape.iter().map(|length| format!("{length}, ")).collect();
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{kind}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

pub(crate) fn doubles(shape: &[usize], values: &[f64]) -> Vec<u8> {
    npy(
        "<f8",
        false,
        shape,
        &values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>(),
    )
}

pub(crate) fn npz(arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    zipped(
        &arrays
            .iter()
            .map(|(key, bytes)| (format!("{key}.npy"), bytes.clone()))
            .collect::<Vec<_>>(),
    )
}

pub(crate) fn zipped(members: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
