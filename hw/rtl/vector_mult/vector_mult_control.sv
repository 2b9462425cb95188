// The registers, on AXI4-Lite, laid out as Vitis HLS does for ap_ctrl_hs.
module vector_mult_control (
    input logic clk,
    input logic reset,

    input  logic        awvalid,
    output logic        awready,
    input  logic [11:0] awaddr,
    input  logic        wvalid,
    output logic        wready,
    input  logic [31:0] wdata,
    input  logic [ 3:0] wstrb,
    output logic        bvalid,
    input  logic        bready,
    input  logic        arvalid,
    output logic        arready,
    input  logic [11:0] araddr,
    output logic        rvalid,
    input  logic        rready,
    output logic [31:0] rdata,
    output logic        interrupt,

    // `start` and `finished` each last one cycle.
    output logic        start,
    input  logic        finished,
    output logic [63:0] in1,
    output logic [63:0] in2,
    output logic [63:0] out,
    output logic [31:0] size
);
  localparam logic [11:0] Control = 'h00, InterruptGate = 'h04, InterruptEnable = 'h08, InterruptStatus = 'h0c;
  localparam logic [11:0] In1 = 'h10, In2 = 'h1c, Out = 'h28, Size = 'h34;

  logic running, done, gate, enabled, raised;

  // A write is taken when its address and its data are both there.
  wire writing = awvalid && wvalid && !bvalid;
  wire reading = arvalid && arready;
  wire sets_bit_0 = writing && wstrb[0] && wdata[0];
  assign awready = writing;
  assign wready = writing;
  assign arready = !rvalid;
  assign interrupt = gate && raised;

  function automatic logic [31:0] written(logic [31:0] old);
    for (int i = 0; i < 4; i++) written[8*i+:8] = wstrb[i] ? wdata[8*i+:8] : old[8*i+:8];
  endfunction

  always_ff @(posedge clk) begin
    if (writing) begin
      case (awaddr)
        In1: in1[31:0] <= written(in1[31:0]);
        In1 + 4: in1[63:32] <= written(in1[63:32]);
        In2: in2[31:0] <= written(in2[31:0]);
        In2 + 4: in2[63:32] <= written(in2[63:32]);
        Out: out[31:0] <= written(out[31:0]);
        Out + 4: out[63:32] <= written(out[63:32]);
        Size: size <= written(size);
        default: ;
      endcase
    end
    if (reading) begin
      case (araddr)
        // Ready, idle, done and start.
        Control: rdata <= 32'({done, !running, done, running});
        InterruptGate: rdata <= 32'(gate);
        InterruptEnable: rdata <= 32'(enabled);
        InterruptStatus: rdata <= 32'(raised);
        In1: rdata <= in1[31:0];
        In1 + 4: rdata <= in1[63:32];
        In2: rdata <= in2[31:0];
        In2 + 4: rdata <= in2[63:32];
        Out: rdata <= out[31:0];
        Out + 4: rdata <= out[63:32];
        Size: rdata <= size;
        default: rdata <= '0;
      endcase
    end
  end

  always_ff @(posedge clk) begin
    bvalid <= writing || (bvalid && !bready);
    rvalid <= reading || (rvalid && !rready);
    start <= sets_bit_0 && awaddr == Control && !running;
    running <= running ? !finished : sets_bit_0 && awaddr == Control;
    // Reading clears done, and writing 1 toggles the interrupt's status.
    done <= finished || (done && !(reading && araddr == Control));
    raised <= (finished && enabled) || (raised ^ (sets_bit_0 && awaddr == InterruptStatus));
    if (writing && wstrb[0] && awaddr == InterruptGate) gate <= wdata[0];
    if (writing && wstrb[0] && awaddr == InterruptEnable) enabled <= wdata[0];
    if (reset) {bvalid, rvalid, start, running, done, raised, gate, enabled} <= '0;
  end
endmodule
