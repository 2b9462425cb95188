// out[i] = in1[i] * in2[i], wrapping at 32 bits: hw/vector_mult.cpp as RTL, at 16 elements a cycle.
//
//   gmem0 -> reader -+
//                    +-> lanes -> writer -> gmem0
//   gmem1 -> reader -+
//
// Each buffer must start at a multiple of 64 bytes, as all that XRT allocates do.
module krnl_VectorMult
  import vector_mult_pkg::*;
(
    input logic ap_clk,
    input logic ap_rst_n,

    input  logic         s_axi_control_awvalid,
    output logic         s_axi_control_awready,
    input  logic  [11:0] s_axi_control_awaddr,
    input  logic         s_axi_control_wvalid,
    output logic         s_axi_control_wready,
    input  logic  [31:0] s_axi_control_wdata,
    input  logic   [3:0] s_axi_control_wstrb,
    output logic         s_axi_control_bvalid,
    input  logic         s_axi_control_bready,
    output logic   [1:0] s_axi_control_bresp,
    input  logic         s_axi_control_arvalid,
    output logic         s_axi_control_arready,
    input  logic  [11:0] s_axi_control_araddr,
    output logic         s_axi_control_rvalid,
    input  logic         s_axi_control_rready,
    output logic  [31:0] s_axi_control_rdata,
    output logic   [1:0] s_axi_control_rresp,

    output logic         m_axi_gmem0_awvalid,
    input  logic         m_axi_gmem0_awready,
    output logic  [63:0] m_axi_gmem0_awaddr,
    output logic   [7:0] m_axi_gmem0_awlen,
    output logic         m_axi_gmem0_wvalid,
    input  logic         m_axi_gmem0_wready,
    output logic [511:0] m_axi_gmem0_wdata,
    output logic  [63:0] m_axi_gmem0_wstrb,
    output logic         m_axi_gmem0_wlast,
    input  logic         m_axi_gmem0_bvalid,
    output logic         m_axi_gmem0_bready,
    output logic         m_axi_gmem0_arvalid,
    input  logic         m_axi_gmem0_arready,
    output logic  [63:0] m_axi_gmem0_araddr,
    output logic   [7:0] m_axi_gmem0_arlen,
    input  logic         m_axi_gmem0_rvalid,
    output logic         m_axi_gmem0_rready,
    input  logic [511:0] m_axi_gmem0_rdata,
    input  logic         m_axi_gmem0_rlast,

    output logic         m_axi_gmem1_awvalid,
    input  logic         m_axi_gmem1_awready,
    output logic  [63:0] m_axi_gmem1_awaddr,
    output logic   [7:0] m_axi_gmem1_awlen,
    output logic         m_axi_gmem1_wvalid,
    input  logic         m_axi_gmem1_wready,
    output logic [511:0] m_axi_gmem1_wdata,
    output logic  [63:0] m_axi_gmem1_wstrb,
    output logic         m_axi_gmem1_wlast,
    input  logic         m_axi_gmem1_bvalid,
    output logic         m_axi_gmem1_bready,
    output logic         m_axi_gmem1_arvalid,
    input  logic         m_axi_gmem1_arready,
    output logic  [63:0] m_axi_gmem1_araddr,
    output logic   [7:0] m_axi_gmem1_arlen,
    input  logic         m_axi_gmem1_rvalid,
    output logic         m_axi_gmem1_rready,
    input  logic [511:0] m_axi_gmem1_rdata,
    input  logic         m_axi_gmem1_rlast,

    // verilator lint_off SYMRSVDWORD
    output logic interrupt
    // verilator lint_on SYMRSVDWORD
);
  wire clk = ap_clk;
  logic reset, start, finished, a_valid, b_valid, has_room, product_valid;
  logic [63:0] in1, in2, out;
  logic [31:0] size;
  logic [BeatBytes-1:0] last_strobes;
  count_t beats;
  beat_t a, b, product;

  wire take = a_valid && b_valid && has_room;

  function automatic place_t place(logic [63:0] address);
    return place_t'(address / 64'(BeatBytes));
  endfunction

  always_ff @(posedge clk) begin
    reset <= !ap_rst_n;
    beats <= count_t'((33'(size) + 33'(Lanes - 1)) / 33'(Lanes));
    if (start) last_strobes <= size % Lanes == 0 ? '1 : ~('1 << 4 * (size % Lanes));
  end

  vector_mult_control control (
      .*,
      .awvalid(s_axi_control_awvalid),
      .awready(s_axi_control_awready),
      .awaddr(s_axi_control_awaddr),
      .wvalid(s_axi_control_wvalid),
      .wready(s_axi_control_wready),
      .wdata(s_axi_control_wdata),
      .wstrb(s_axi_control_wstrb),
      .bvalid(s_axi_control_bvalid),
      .bready(s_axi_control_bready),
      .arvalid(s_axi_control_arvalid),
      .arready(s_axi_control_arready),
      .araddr(s_axi_control_araddr),
      .rvalid(s_axi_control_rvalid),
      .rready(s_axi_control_rready),
      .rdata(s_axi_control_rdata)
  );

  vector_mult_reader read_in1 (
      .*,
      .first(place(in1)),
      .arvalid(m_axi_gmem0_arvalid),
      .arready(m_axi_gmem0_arready),
      .araddr(m_axi_gmem0_araddr),
      .arlen(m_axi_gmem0_arlen),
      .rvalid(m_axi_gmem0_rvalid),
      .rdata(m_axi_gmem0_rdata),
      .valid(a_valid),
      .ready(take),
      .data(a)
  );

  vector_mult_reader read_in2 (
      .*,
      .first(place(in2)),
      .arvalid(m_axi_gmem1_arvalid),
      .arready(m_axi_gmem1_arready),
      .araddr(m_axi_gmem1_araddr),
      .arlen(m_axi_gmem1_arlen),
      .rvalid(m_axi_gmem1_rvalid),
      .rdata(m_axi_gmem1_rdata),
      .valid(b_valid),
      .ready(take),
      .data(b)
  );

  vector_mult_lanes lanes (
      .*,
      .valid(product_valid)
  );

  vector_mult_writer write_out (
      .*,
      .first(place(out)),
      .promise(take),
      .push(product_valid),
      .pushed(product),
      .awvalid(m_axi_gmem0_awvalid),
      .awready(m_axi_gmem0_awready),
      .awaddr(m_axi_gmem0_awaddr),
      .awlen(m_axi_gmem0_awlen),
      .wvalid(m_axi_gmem0_wvalid),
      .wready(m_axi_gmem0_wready),
      .wdata(m_axi_gmem0_wdata),
      .wstrb(m_axi_gmem0_wstrb),
      .wlast(m_axi_gmem0_wlast),
      .bvalid(m_axi_gmem0_bvalid)
  );

  // Every access to a register succeeds, and every answer from memory is taken at once.
  assign {s_axi_control_bresp, s_axi_control_rresp} = '0;
  assign {m_axi_gmem0_rready, m_axi_gmem0_bready, m_axi_gmem1_rready, m_axi_gmem1_bready} = '1;

  // Vitis requires all of a port's signals, although gmem1 is only read.
  assign {m_axi_gmem1_awvalid, m_axi_gmem1_awaddr, m_axi_gmem1_awlen} = '0;
  assign {m_axi_gmem1_wvalid, m_axi_gmem1_wdata, m_axi_gmem1_wstrb, m_axi_gmem1_wlast} = '0;
  wire unused = &{m_axi_gmem1_awready, m_axi_gmem1_wready, m_axi_gmem1_bvalid, m_axi_gmem0_rlast, m_axi_gmem1_rlast};
endmodule
